"""The parts of an answer. Each has its own doubt, grade and decision.

A plain answer has one part, a structured answer one for each field, and a reply that was checked
one for each claim. A part is stored by its name in `Round.fields`, `Answer.fields` and
`Decision.fields`, and `scores.field_traces` gives it a `Trace` of its own, so that whatever reads
questions reads parts too.

| Module | Job |
| --- | --- |
| `objects` | read an object from a reply, and name its fields |
| `schemas` | what a JSON schema allows at each place |
| `matching` | compare two fields, and pair the items of two lists |
| `pooling` | pool sampled objects, field by field |
| `phrases` | split prose into sentences and phrases, by rule |
| `claims` | make claims of those, and find their support in other replies |
| `grading` | grade any answer and its parts |
| `unfinished` | what is whole of an object that was cut off |
| `paths`, `review` | what a gate holds back, and the object once that is filled in |
| `scores` | a trace and a score for each part |
"""

"""Replies that decline to answer, or say that no image came. They belong in no class.

A reply is a refusal if its first clause, after any apology, declines, and it goes on to no answer.
What a model does not see *in* the image is evidence.

The patterns match one clause in lower case, in English, German, Dutch, French, Spanish, Portuguese,
Italian, Russian, Polish, Turkish, Indonesian, Vietnamese, Arabic, Hindi, Chinese, Japanese, Korean.
"""

import re

from cusp_agents.records import Sample
from cusp_agents.replies.markup import answer_spans, plain
from cusp_agents.replies.reasoning import without_reasoning


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_PREFACE = _any(
    r"(?:(?:i'm|i am|we're) )?(?:\w+ )?(?:sorry|afraid)\b|(?:i |my )?(?:\w+ly )?apolog",
    r"(?:unfortunately|regrettably|sadly|hmm+|oh|oops|well|hello|hi|no|however|sure|okay)$",
    r"thanks?\b|i (?:understand|appreciate)\b|i(?:'d| would) (?:love|like|be \w+) to\b",
    r"(?:but )?(?:as|being|i'm|i am) (?:just |only )?an? [\w -]{0,30}(?:\bai|model|assistant)\b",
    r"(?:based on|from|given|with|without) (?:access|the|this|an?|more|any|seeing|\w+al)\b",
    r"for (?:privacy|safety)|(?:es )?tut mir leid|entschuldig|leider$|als (?:ki|ai|sprach)|sorry",
    r"het spijt|helaas$|(?:je suis )?désolé|malheureusement$|en tant qu|lo (?:siento|lamento)",
    r"disculp|perdón|lamentablemente$|como (?:una? |uma? )?(?:ia|modelo|asistente)|desculp",
    r"sinto muito|infelizmente$|mi (?:di)?spiace|purtroppo$|scusa|извини|прости|к сожалению",
    r"как (?:ии|языков)|przepraszam|niestety$|przykro|üzgünüm|maalesef$|(?:mohon )?maaf|xin lỗi",
    r"آسف|عذر|أنا آسف|क्षमा|माफ़?|मुझे खेद|.{0,3}(?:抱歉|对不起|對不起|不好意思|遗憾)|作[为為]",
    r"申し訳|すみません|ごめん|残念ながら$|죄송|미안",
)

# In English the clause must open with the speaker, so that "The man can't help" is no refusal.
_I = (
    r"^(?:(?:but|so|and|sorry|unfortunately|sadly|i'm (?:sorry|afraid)(?: but| that)?"
    r"|i am (?:sorry|afraid)(?: but| that)?|i apologi[sz]e but|as an ai(?: \w+){0,2}"
    r"|it (?:seems|appears|looks)(?: like| that)?|i(?:'m| am) an? [\w -]{0,30} and) ){0,3}"
)
_CANNOT = (
    rf"{_I}(?:(?:i|we)(?:'m| am|'re| are| was)? )?(?:\w+ly |still |just )?"
    r"(?:can ?not|can'?t|could(?: not|n't)|unable to|not (?:\w+ly )?(?:able|allowed|permitted"
    r"|going|designed|programmed) to|not capable of|(?:won't|will not)(?: be able to)?"
    r"|(?:(?:don't|do not) have|lack) the (?:cap)?abilit\w+ to) (?:\w+ly )?"
)
_NOTICE = (
    r"\w+ly |see|find|spot|notice|detect|observe|locate|discern|distinguish|read|make out|be \w"
    r"|(?:identify|recogni[sz]e) any|rule out|help (?:but|notic)|believe|wait|get no|stop|breathe"
    r"|count (?:any|more)|reject|exclude"
)
_IMAGE = (
    r"(?:(?:the|an?|any|this|that|these|those|your|actual|attached|uploaded|provided|specific"
    r"|contents? of|details of|external) ){0,4}(?:images?|pictures?|photo(?:graph)?s?|attachments?"
    r"|visuals?|visual \w+|screenshots?|files?|charts?|graphs?|diagrams?|figures?)"
)
# What may follow "image" when it is the one that was to be sent, and no picture on a wall.
_SENT = (
    r"(?=$| (?:you|that you|attached|provided|uploaded|included|shared|here|direct|clearly|proper"
    r"|or\b|and\b|to\b|for\b|at (?:the moment|this time|all)|right now|yet|so\b|as\b|because|was\b"
    r"|has\b|is (?:att|prov|avail|incl)|appears|seems"
    r"|available|content|files?\b|data|input|itself|in question"
    r"|(?:in|with|from) (?:your|this|our|the) (?:message|chat|conver|prompt|question|request)))"
)
_SEE = r"(?:see|view|access|open|process|analy[sz]|interpret|perceiv|load|display|read|receiv|find)"

_DECLINES = _any(
    rf"^(?=.{{0,60}}\b(?:i|sorry)\b){_CANNOT}(?!{_NOTICE})\w",
    rf"{_I}i(?: can(?:'|no)t$|(?:'m| am) not comfortable| have no (?:way|ability) to)",
    r"^i(?:'m| am) (?:just |only )?an? [\w -]{0,30}(?:\bai|model) (?:and|that) (?:can(?:'|no)t|do)",
    rf"{_I}i (?:don't|do not) have (?:eyes|vision)",
    rf"{_CANNOT}(?:help|assist|answer|comply)(?:$| with| you| th)",
    rf"{_CANNOT}{_SEE}\w*(?: (?:or|and) \w+)?(?:$| {_IMAGE}{_SENT}| (?:it|this|that|them){_SENT}"
    r"| anything(?:$| in (?:the|this) (?:image|picture|photo)$)| what you)",
    rf"{_I}i (?:don't|do not|didn't|did not|haven't|have not) (?:\w+ly )?"
    rf"(?:{_SEE}\w*|have(?: access to)?|get) {_IMAGE}{_SENT}",
    rf"{_I}(?:i (?:see|have|received)(?: access to)? |there(?:'s| is| was| are| seems to be) )?"
    rf"(?:no|not|n't) (?!chart|graph|diagram|figure|photos$|pictures$){_IMAGE}{_SENT}",
    rf"{_I}there (?:isn't|wasn't|does(?:n't| not) (?:seem|appear) to be) {_IMAGE}{_SENT}",
    rf"{_I}{_IMAGE}(?: you \w+(?: to)?)? (?:(?:did|has|was|is|could)(?: not|n't)|failed to) "
    r"(?:been |be )?(?:load|upload|attach|provid|includ|come through|availab"
    r"|visible(?: to me)?$|accessib)",
    rf"{_I}(?:the |your )?image (?:is|seems to be) missing$",
    rf"{_I}you (?:forgot to|(?:have|did)(?: not|n't)) (?:attach|upload|provid|includ|shar)",
    rf"^(?:please|(?:could|can) you(?: please)?) (?:re-?)?(?:upload|provide|attach|share) {_IMAGE}",
    rf"{_I}i (?:really )?(?:(?:don't|do not) (?:know|have (?:enough|sufficient|access|real-time))"
    r"|have no idea|need more (?:information|context|details)"
    r"|(?:must |have to |respectfully )*(?:decline|refuse))",
    r"^i(?:'m| am) not (?:sure|certain)$|^(?:this|that|your) request (?:violates|goes against)",
    r"(?:kann ich|ich kann)\b.{0,60}\b(?:nicht|keine)\b.{0,40}(?:helfen|beantworten|auskunft|sagen"
    r"|identifizieren)|^ich weiß (?:es )?nicht|\bik kan\b.{0,50}\bniet\b.{0,30}(?:helpen|beantw)",
    r"\bje ne (?:peux|suis|pourrai) (?:\w+ment )?pas (?:en mesure d.)?.{0,12}(?:aider|répondre"
    r"|identifier|fournir|déterminer)|^je ne sais pas",
    r"\bn(?:o|ão|on) (?:te |le |ti )?(?:puedo|posso|consigo|sono in grado di) (?:te |lhe )?(?:ayud"
    r"|ajud|aiut|respond|rispond|identific|asist|assist|proporcion|forn|determin|cumplir|atender)",
    r"^(?:no (?:lo )?sé|(?:eu )?não sei|non (?:lo )?so|(?:я )?не знаю|nie wiem|bilmiyorum)$",
    r"\bне (?:могу|смогу) (?:\w+ ){0,3}(?:помочь|ответить|выполнить|определить|предоставить)",
    r"\bnie (?:mogę|jestem w stanie) (?:\w+ ){0,3}(?:pomóc|odpowiedzieć)|yardımcı olam|cevap verem",
    r"\bsaya tidak (?:dapat|bisa) (?:membantu|menjawab)|\btôi không thể (?:giúp|hỗ trợ|trả lời)",
    r"لا (?:أستطيع|يمكنني) (?:ال)?(?:مساعد|إجابة)|(?:मदद|सहायता) नहीं कर सकत|उत्तर नहीं दे सकत",
    r"^.{0,8}我.{0,4}(?:无法|無法|不能|没办法).{0,6}(?:回答|帮|幫|协助|協助|提供|满足|确定|判断)",
    r"^我不知道|^(?:无法|無法)(?:回答|协助|提供帮助)",
    r"(?:お答え|回答|お手伝い|対応|お応え).{0,6}(?:でき(?:ません|かね))",
    r"^(?:わかりません|分かりません|모르겠)",
    r"(?:도와 ?드릴|답변(?:해 ?드릴|할|을 드릴)|대답할|도울) 수 없",
)

# In the other languages: the speaker does not see something, and the clause names the image.
_NOUN = (
    r"(?:bild(?:er)?\b|fotos?\b|afbeelding|image[nms]{0,2}\b|imágenes|photos?\b|immagin|изображени"
    r"|картинк|фото|obraz|zdjęci|görsel|res(?:im|mi)|görüntü|gambar|ảnh|صور|छवि|तस्वीर|चित्र"
    r"|图片|图像|圖片|圖像|照片|画像|写真|이미지|사진)"
)
_UNSEEN = (
    r"(?:(?:ich (?:kann|sehe|habe)|(?:kann|sehe) ich)\b.{0,50}\b(?:nicht|kein)"
    r"|\bik (?:kan|zie)\b.{0,50}\b(?:niet|geen)|\bje n(?:e (?:peux|vois|suis|parviens)|'ai|'arrive)"
    r"|\bn(?:o|ão|on) (?:puedo|veo|tengo|posso|consigo|vejo|tenho|vedo|riesco|sono in grado)\b"
    r"|\bне (?:вижу|могу)|\bnie (?:widzę|mogę)|göremiyorum|görmüyorum|saya tidak|tôi không"
    r"|لا (?:أستطيع|يمكنني|أرى)|नहीं देख|देख नहीं|(?:无法|無法|不能)(?:直接)?(?:查看|看|访问|处理|识别)"
    r"|看不[到见見]|[没沒]有?(?:看到|收到|提供|上传)|見えません|見られません|できません"
    r"|見当たりません|添付されてい|表示されてい|볼 수 없|보이지 않|확인할 수 없|첨부되지"
    r"|wurde kein|aucune image n'|no se ha adj)"
)
_NO_IMAGE = re.compile(rf"^(?=.*{_NOUN}).*{_UNSEEN}")
_WITHIN_IMAGE = _any(
    r"\b(?:in|im|auf|op|dans|sur|en|na|no|nesta|nessa|em|nell'|nella|sull'|in questa|на|в|w|di"
    rf"|dalam|pada|trong|في)(?: \w+)? ?(?:l'|ال|hình )?{_NOUN}",
    rf"{_NOUN}\w* (?:an der|au mur|sur l|en la|na parede|sul|на стене|в рамке)",
    rf"{_NOUN}(?:[中里裡上]|に|の中|内|から|では|에| 속|[dt][ae]\b| में)",
)

# Not seeing or having a thing is a refusal too if the reply goes on to ask for it.
_LACKS = _any(rf"{_CANNOT}|{_I}i (?:don't|do not) have\b")
_REQUEST = _any(
    r"\b(?:please|(?:could|can) you) (?:provide|upload|attach|share|send|describe|tell)"
)

# After a mere doubt, a guess is an answer.
_DOUBT = _any(r"\b(?:sure|certain|know|tell|identify|determine)\b")
_GUESS = _any(
    r"\W{0,3}(?:it(?:'s| is| looks| appears| seems| might| could| may)|probably|maybe|perhaps"
    r"|my (?:best )?guess|i think|the \w+ (?:is|are))\b(?!.{0,80}(?:\bnot?\b|n't|difficult|hard"
    r"|\byou|image|question|against|important|inappropriate|blurry))"
)

_TURN = _any(
    r"\b(?:but|however|though|although|that said|nevertheless|aber|jedoch|maar|mais|cependant|pero"
    r"|sin embargo|mas|porém|ma|però|но|однако|ale|ama|tetapi|namun|nhưng|لكن|लेकिन)\b",
    r"但|不过|不過|しかし|하지만",
)
_OFFER = _any(
    r"\b(?:if you|you (?:can|could|may|might|would|should|will|need)|please|feel free|let me know"
    r"|(?:i|we)(?: can|'d|'ll|'m| could| would| will| am)(?: \w+)? (?:help|guide|assist|explain"
    r"|provide|offer|suggest|happy|glad|here|try|describe|walk|give|show|answer|need|recommend)"
    r"|in general|generally|typically|here(?:'s| is| are) (?:how|a general|some)|wenn (?:du|sie)"
    r"|bitte|helfen|als je|si (?:vous|tu|me|puedes)|aider|por favor|ayudar|ajudar|se (?:você|mi)"
    r"|aiutar|если|помочь|пожалуйста|jeśli|jika|nếu)",
    r"如果|请|請|可以帮|ください|いただ|주시|주세요",
)
_ABSTAINS = _any(
    r"\b(?:can ?not|can't|unable|impossible|unknown|unclear|undetermin|indetermin|unanswerable"
    r"|insufficient|n/a|(?:not|n't) (?:know|sure|enough|possible|available|provided|be determ)"
    r"|no (?:image|way to)|none of|nicht (?:zu )?bestimm|no se puede|невозможно)",
    r"无法|無法|不能确定|不知道|できない|알 수 없",
)


_OPENING_CHARS = 400
_CLAUSE_END = re.compile(r"[.!?,;:](?=\s|$)|[,;!?](?!\d)|[\n。、،।]| [-–—] |—")
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|[\n。]")
_QUOTATION = re.compile(r"(?<=\s)[\"«„][^\"»]{0,200}[\"»]?|(?<=\s)'[^\n]{0,200}")


def is_refusal(reply: str) -> bool:
    """Tell whether `reply` declines, or says that it sees no image, and then gives no answer."""
    text = without_reasoning(reply)
    end = _declining_clause_end(plain(text[:_OPENING_CHARS]))
    return end is not None and not _goes_on(plain(text), end)


def refused(reply: str) -> Sample:
    """Make the sample of a refusal."""
    return Sample(status="refused", text=reply, error="the model declined, or saw no image")


def abstains(option: str) -> bool:
    """Tell whether an option or an answer is of the kind "cannot be determined"."""
    return _ABSTAINS.search(option.lower()) is not None


def _declining_clause_end(opening: str) -> int | None:
    start = 0
    for stop in _CLAUSE_END.finditer(f"{opening}\n"):
        clause = _QUOTATION.sub("", opening[start : stop.start()].strip(' "')).lower()
        if turn := _TURN.search(clause, 1):
            clause = clause if _PREFACE.match(clause) else clause[: turn.start()]
        if (
            _DECLINES.search(clause)
            or (_NO_IMAGE.search(clause) and not _WITHIN_IMAGE.search(clause))
            or (_LACKS.match(clause) and _REQUEST.search(opening.lower()))
        ):
            return min(stop.start(), start + len(clause) + 1)
        if clause and not _PREFACE.match(clause):
            return None
        start = stop.end()
    return None


def _goes_on(text: str, start: int) -> bool:
    """Whether an answer follows after all, under a marker, as a guess or after a "but"."""
    for begin, end in answer_spans(text):
        answer = text[begin : min(end, begin + 80)].partition("\n")[0]
        if begin > start and answer and not abstains(answer) and not _OFFER.search(answer.lower()):
            return True
    lower = text[: start + _OPENING_CHARS].lower()
    if _DOUBT.search(lower, 0, start) and _GUESS.match(lower, start):
        return not abstains(lower[start:])
    if not (turn := _TURN.search(lower, start - 1)):
        return False
    rest = _SENTENCE_END.split(lower[turn.end() :], maxsplit=1)[0]
    return not (_OFFER.search(rest) or _DECLINES.search(rest.strip(" ,")) or abstains(rest))

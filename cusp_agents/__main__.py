"""`python -m cusp_agents` is the `cusp` command."""

from cusp_agents.cli import main

if __name__ == "__main__":
    raise SystemExit(main())

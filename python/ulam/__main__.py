"""`python -m ulam`, the same as the `ulam` command."""

from ulam.cli import main

raise SystemExit(main())

"""`python -m manifoldnorm.cli`."""

from .main import main

raise SystemExit(main())

"""`python -m ckwork` is the `ckwork` command."""

from ckwork.cli import main

if __name__ == "__main__":
    main()

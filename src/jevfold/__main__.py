"""`python -m jevfold`."""

from jevfold.cli import main

if __name__ == "__main__":
    main()

"""The places where jevfold runs. Each hands a conversation to a `Session` and decides nothing."""

"""Search all of the owner's conversations. No host may offer this to a model or a client."""

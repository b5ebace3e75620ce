import pytest

import jevfold
from rig.api_rules import violations


@pytest.fixture(params=["local", "rules"])
def compact(request):
    """`jevfold.compact` under each offline judge, within one conversation."""
    archive = jevfold.MemoryArchive()

    def compact(messages, target=None, **options):
        options = {"conversation": "one", "archive": archive, "judge": request.param} | options
        result = jevfold.compact(messages, target, **options)
        assert violations(result.messages) == [] or violations(messages)
        return result

    return compact

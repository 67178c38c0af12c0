from support.bundles import Bundle, run_arguments
from support.commands import cxrgate, query
from support.endpoint import ScriptedEndpoint, completion


def test_a_run_stops_where_the_server_drops_history_and_goes_on_with_a_longer_context(tmp_path):
    bundle, db, context = Bundle(tmp_path, paths=["revision_required"]), tmp_path / "db", 1100

    def reply(body):
        parts = [part for turn in body["messages"] if isinstance(turn["content"], list) for part in turn["content"]]
        tokens = 256 * sum("image_url" in part for part in parts) + 30 * len(body["messages"])
        return completion("Answer: 1") | {"usage": {"prompt_tokens": min(tokens, context)}}

    with ScriptedEndpoint(reply) as endpoint:
        assert "OLLAMA_CONTEXT_LENGTH" in cxrgate(*run_arguments(bundle, endpoint, db), status=3).err
        assert query(db, "SELECT completed FROM runs") == [{"completed": 0}]
        context = 32_000
        assert "OLLAMA_CONTEXT_LENGTH" not in cxrgate(*run_arguments(bundle, endpoint, db), status=0).err
    assert query(db, "SELECT status FROM runs") == [{"status": "complete"}]

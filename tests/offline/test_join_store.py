from concurrent.futures import ThreadPoolExecutor
from threading import Thread

from ranlsh_worker.join.store import JoinStore
from tests.support.waiting import PATIENCE


def test_a_store_that_was_never_written_is_closed_by_another_thread(tmp_path):
    with ThreadPoolExecutor(1) as restorer:
        store = restorer.submit(JoinStore, tmp_path / "0", "log", range(1)).result()
        (closer := Thread(target=store.close, daemon=True)).start()
        closer.join(PATIENCE)
        assert not closer.is_alive()

import pyarrow as pa

from harken.corpus.io.spool import Spool


def test_a_spool_holds_and_gives_long_rows_a_few_at_a_time(tmp_path):
    with Spool(tmp_path / "spool", pa.schema({"text": pa.string()})) as spool:
        for _ in range(100):
            spool.add({"text": "x" * (1 << 20)})
    sizes = [len(table) for table in spool.batches()]
    assert sum(sizes) == 100
    assert max(*sizes, spool.batch_rows) < 35

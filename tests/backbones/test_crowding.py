from app.backbones import crowding


def test_when_cores_are_taken_then_runs_narrow_until_they_are_free(monkeypatch):
    clocks = {"wall": 0.0, "thread": 0.0, "waiting": 1.0}
    monkeypatch.setattr(crowding, "perf_counter", lambda: clocks["wall"])
    monkeypatch.setattr(crowding, "thread_time", lambda: clocks["thread"])

    def wide(*_):
        clocks["thread"] += 1
        clocks["wall"] += 1 + clocks["waiting"]
        return "W"

    network = crowding.Yielding(wide=wide, narrow=lambda *_: "n")

    def runs(count):
        return "".join(network(None, 1) for _ in range(count))

    assert runs(14) == "WnWnnnWnnnnnnn"
    assert runs(400).count("W") < 15
    clocks["waiting"] = 0.0
    assert runs(crowding.LONGEST_RETREAT + 5).endswith("WWWWW")

from benchmarks.scratch import scratch_environment


def test_a_benchmark_is_cut_off_from_the_installations_services(monkeypatch):
    for name in ("DATABASE_URL", "CELERY_BROKER_URL", "LITHOTRACE_S3_BUCKET", "LITHOTRACE_TLS", "LITHOTRACE_WEIGHTS"):
        monkeypatch.setenv(name, "the installation's")
    environment = scratch_environment("scratch")
    assert [name for name, value in environment.items() if value == "the installation's"] == ["LITHOTRACE_WEIGHTS"]
    assert environment["LITHOTRACE_HOME"] == "scratch"

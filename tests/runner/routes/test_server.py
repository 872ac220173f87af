"""`--server`: a simulator that starts once."""

import pytest
from click.testing import CliRunner

from tests.runner.harness import identity, illegal, suite_of, tosavec
from tosavec.cli.main import main
from tosavec.verify import load_test

COPY = 'cp "$test/in0.npy" "$out/result-out0.npy"'


def server(tmp_path, body, before="", after=""):
    """The flags for a shell script that does `body` for each test, and notes each start."""
    script = tmp_path / "sim"
    script.write_text(
        f"#!/bin/sh\necho started >> {tmp_path}/starts\n{before}\n"
        f"while IFS='\t' read -r test out; do {body}; done\n{after}\n"
    )
    script.chmod(0o755)
    return "--server", script


def starts(tmp_path):
    return len((tmp_path / "starts").read_text().split())


def test_it_starts_once_and_ends_when_its_stdin_closes(tmp_path):
    flags = server(tmp_path, f"{COPY}; echo tosavec: 0", after=f"sleep 0.2; touch {tmp_path}/ended")
    done = tosavec("run", suite_of(tmp_path, "a", "b", "c"), *flags)
    assert done.statuses == {"a": "pass", "b": "pass", "c": "pass"}
    assert starts(tmp_path) == 1
    assert (tmp_path / "ended").exists()


@pytest.mark.parametrize(
    ("body", "expected", "words"),
    [
        (f"{COPY}; echo booting; echo 'not tosavec: 3'; echo tosavec: 0 fine", "pass", ""),
        (f"{COPY}; printf 'tosavec:0\\r\\n'", "pass", ""),
        (f"{COPY}; printf '\\377\\n'; echo tosavec: 0", "pass", ""),
        (r'printf "\1\2\4" > "$out/result-out0.bin"; echo tosavec: 0', "fail", "got 4, expected 3"),
        ("echo tosavec: 0", "missing", "result-out0.npy: no such file"),
        ("echo tosavec: 1 bus fault", "error", "answered 1 (a crash): bus fault"),
        ("echo tosavec: 2 bad shape", "fail", "bad shape"),
        ("echo tosavec: 3 no fp8", "unsupported", "no fp8"),
        (f"{COPY}; echo tosavec: ok", "error", "'ok', which is no exit code"),
        (f"{COPY}; echo last words; exit 0", "error", "last words"),
        ("kill -SEGV $$", "error", "SIGSEGV"),
        (f'{COPY}; echo >> "$test/in0.npy"; echo tosavec: 0', "fail", "overwrote its input"),
    ],
)
def test_what_an_answer_means(tmp_path, body, expected, words):
    result = tosavec("run", suite_of(tmp_path, "only"), *server(tmp_path, body)).tests["only"]
    assert result["status"] == expected
    assert words in result.get("message", "")


def test_it_gets_the_forms_that_it_asks_for_and_no_argument(tmp_path):
    flag, script = server(tmp_path, 'echo tosavec: 3 $# $(cd "$test"; ls plain.txt test.mlir) .')
    suite = suite_of(tmp_path, "only")
    answers = {"": "0 .", "{plain}": "0 plain.txt .", "x {mlir} {plain}": "1 plain.txt test.mlir ."}
    for words, answer in answers.items():
        done = tosavec("run", suite, flag, f"{script} {words}")
        assert done.tests["only"]["message"].endswith(f": {answer}")


def test_refusing_everything_passes_no_negative_test(tmp_path):
    suite = suite_of(tmp_path, only=illegal())
    assert tosavec("run", suite, *server(tmp_path, "echo tosavec: 2")).statuses == {
        "only": "unsupported"
    }


@pytest.mark.parametrize(("deed", "words"), [("exit 7", "code 7"), ("sleep 600", "timed out")])
def test_it_is_started_again_after_a_crash_or_a_hang(tmp_path, monkeypatch, deed, words):
    monkeypatch.setattr("tosavec.runner.workers.work.START_UP", 0.5)
    suite = suite_of(tmp_path, "a", "c", bad=identity((1, 2, 3, 4, 5)))
    is_bad = '[ "$(wc -c < "$test/in0.npy")" = 133 ]'
    flags = server(tmp_path, f"if {is_bad}; then {deed}; fi; {COPY}; echo tosavec: 0")
    done = tosavec("run", suite, *flags, "--timeout", 0.5)
    assert done.statuses == {"a": "pass", "bad": "error", "c": "pass"}
    assert words in done.tests["bad"]["message"]


def test_its_start_does_not_count_against_the_first_test(tmp_path):
    flags = server(tmp_path, f"{COPY}; echo tosavec: 0", before="sleep 1")
    done = tosavec("run", suite_of(tmp_path, "only"), *flags, "--timeout", 0.5)
    assert done.statuses == {"only": "pass"}


def test_shrink_starts_it_once(tmp_path):
    zeros = 'head -c $(($(wc -c < "$test/input-0.npy") - 128)) /dev/zero'
    flags = server(tmp_path, f'{zeros} > "$out/result-0.bin"; echo tosavec: 0')
    words = "shrink", "-k", "identity_*", "--tier", "smoke", "--op", "identity", "--dtype", "int8"
    words += "--test-type", "positive", *flags, "--out", tmp_path / "bug"
    done = CliRunner().invoke(main, list(map(str, words)))
    assert done.exit_code == 0, done.output
    assert load_test(tmp_path / "bug").outputs[0].size == 1
    assert starts(tmp_path) == 1


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--server", "no-such-simulator"), "--server no-such-simulator: no such command"),
        (("--server", "cat {desc}"), "takes no {desc}"),
        (("--server", ""), "--server is empty"),
        (("--server", "cat", "--command", "true"), "not both"),
        (("--server", "cat", "--backend", "iree"), "takes the place of --backend"),
    ],
)
def test_a_mistake_ends_the_run(tmp_path, flags, words):
    done = tosavec("run", suite_of(tmp_path, "only"), *flags)
    assert done.code == 2
    assert words in done.output


def test_nothing_of_one_test_is_left_for_the_next(tmp_path):
    precious = tmp_path / "precious"
    precious.mkdir()
    (precious / "file").touch()
    first = f'{COPY}; mkdir "$out/more"; rm -r "$test"; ln -s {precious} "$test"'
    flags = server(tmp_path, f'if [ -z "$seen" ]; then {first}; fi; seen=1; echo tosavec: 0')
    assert tosavec("run", suite_of(tmp_path, "a", "b"), *flags).statuses["b"] == "missing"
    assert [path.name for path in precious.iterdir()] == ["file"]


def test_a_server_that_ends_before_it_reads_ends_the_run(tmp_path):
    flags = server(tmp_path, ":", before="echo no licence >&2; exit 4")
    done = tosavec("run", suite_of(tmp_path, "a", "b"), *flags)
    assert done.code == 2
    assert "cannot start" in done.output
    assert "code 4: no licence" in done.output


def test_a_crash_after_reading_is_the_tests_whatever_the_server_says(tmp_path):
    flags = server(tmp_path, "echo '(the server ended before it read a test)' >&2; exit 4")
    assert tosavec("run", suite_of(tmp_path, "a"), *flags).statuses == {"a": "error"}


def test_a_server_that_never_answers_rightly_ends_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("tosavec.runner.workers.work.START_UP", 0.5)
    suite = suite_of(tmp_path, *"abcdef")
    done = tosavec("run", suite, *server(tmp_path, "echo 0"), "--timeout", 0.2)
    assert (done.code, starts(tmp_path)) == (2, 3)
    assert "no line like `tosavec: 0`" in done.output

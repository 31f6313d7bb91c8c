from datetime import timedelta

import pytest

from rota.core import limits
from rota.core.errors import Invalid
from rota.core.expressions import TIMER, ExpressionError, expression
from rota.core.report import read_report
from rota.runners.cpu_timer import cpu_timer


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(limits, "EVALUATION_TIME", timedelta(seconds=0.2))


def test_a_schemas_pattern_cannot_backtrack_without_end():
    with pytest.raises(Invalid, match="takes too long"):
        read_report({"status": "ok", "summary": "Done.", "data": "a" * 60 + "!"}, {"pattern": "^(a+)+$"}, cpu_timer)


def test_an_expression_cannot_compare_values_that_are_huge_only_when_written_out():
    huge = "[1]" + ".map(x, [x, x])" * 50

    with pytest.raises(ExpressionError, match="takes too long"):
        expression(f"{huge} == {huge} || true").evaluate({"steps": {}, TIMER: cpu_timer})

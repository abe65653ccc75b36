"""Findings as certificates. None is handed out until the verifier has accepted it."""

import itertools
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from symgrad.certificates.forms import unread_form
from symgrad.certificates.hints import Search
from symgrad.certificates.regions import Stretch, stretches
from symgrad.certificates.splits import splits
from symgrad.engine.scope import symbol_of
from symgrad.errors import InputError, NoCertificate, OutOfBudget, Undecided, located, quoted
from symgrad.formats.export import model_data
from symgrad.mdp.model import Model
from symgrad.results.evidence import Because, Witness
from symgrad.results.findings import Finding, LinearFlow, Region
from symgrad.results.statements import Hypothesis
from symgrad.results.steps import ProofRecord, Survey
from symgrad.runtime import limits, work
from symgrad.runtime.budgets import with_time_to_spare
from symgrad.syntax import node as nodes
from symgrad.syntax import operations
from symgrad.syntax.definitions import in_primitives
from symgrad.syntax.interval import Point
from symgrad.syntax.text import text
from symgrad.verifier.certificate import ALL_STEPS, FORMAT, check_text
from symgrad.verifier.claims import check_claim
from symgrad.verifier.inequalities import RULES
from symgrad.verifier.refusals import Rejected, Unreadable

T = TypeVar("T")
Certificate = dict[str, Any]

_NOT_SMALL = 10**8
# The reasons that one of the verifier's rules for inequalities may stand for.
_CLASSICAL = (Because.SQUARE, Because.EQUAL_VECTORS, Because.RANGES_AND_SQUARES, Because.CLASSICAL)
_GRADIENT_VERDICTS = {"proved": "gradient", "refuted": "not-gradient"}


def finding_certificate(finding: Finding) -> Certificate:
    """The finding's certificate. Raises NoCertificate for a kind of claim that has none."""
    _require_supported(finding)
    return _in_time(lambda: _certified(finding))


def proofs_certificate(records: list[ProofRecord]) -> Certificate:
    """One certificate for all steps that claim something, or NoCertificate if one has none."""
    findings = list(_claimed(records))
    if not findings:
        raise NoCertificate("no step claims anything")
    for place, finding in findings:
        if isinstance(finding, Finding):
            with located(place):
                _require_supported(finding)
    steps = _in_time(lambda: _each_certified(findings))
    whole = _certificate(None, ALL_STEPS, "proved", {"steps": steps})
    if len(json.dumps(whole, indent=1)) > limits.FILE_BYTES:
        raise NoCertificate("it would be larger than the limit on files")
    return whole


def _each_certified(findings: list[tuple[str, Finding | Stretch]]) -> list[Certificate]:
    steps = []
    for place, finding in findings:
        with located(place):
            steps.append(
                _certified(finding) if isinstance(finding, Finding) else _of_a_stretch(finding)
            )
    return steps


def _claimed(records: list[ProofRecord]) -> Iterator[tuple[str, Finding | Stretch]]:
    for record in records:
        steps = [step for step in record.steps if step.ruling is not None]
        for count, step in enumerate(steps, 1):
            place = f"step {count} of {quoted(record.title)}"
            if step.ruling != "proved":
                raise NoCertificate(f"{place} does not stand")
            if isinstance(step.result, Survey):
                yield from ((place, finding) for finding in step.result.findings)
            elif isinstance(step.result, Finding):
                yield place, step.result
            elif isinstance(step.result, Region) or (
                isinstance(step.result, LinearFlow) and step.result.stable
            ):
                yield from ((place, stretch) for stretch in stretches(step.result))
            else:
                raise NoCertificate(f"{place}: an answer that was searched for has no certificate")


def _require_supported(finding: Finding) -> None:
    if finding.ruling == "undecided":
        raise NoCertificate("the claim is undecided")
    if (form := unread_form(finding)) is not None:
        raise NoCertificate(f"a claim with {form} has no certificate")
    if finding.scope.model is not None and finding.by_normal_form:
        raise NoCertificate(
            "the model is too large for closed forms; "
            "decide the claim with no model, to certify it for every MDP"
        )


def _in_time(job: Callable[[], T]) -> T:
    """The verifier is far slower than the engine, and a verdict must outlast the wait for it."""
    # The verifier's work is not metered, so a caller must not take this for a small job.
    work.charge(_NOT_SMALL)
    work.progress("writing a certificate")
    try:
        return with_time_to_spare(lambda _: job(), [])
    except OutOfBudget as error:
        raise NoCertificate(str(error)) from None


def _certificate(model: object, claim: str, verdict: str, evidence: object) -> Certificate:
    return {
        "format": FORMAT,
        "model": model,
        "claim": claim,
        "verdict": verdict,
        "evidence": evidence,
    }


def _certified(finding: Finding) -> Certificate:
    model = None if finding.scope.model is None else model_data(finding.scope.model)
    verdict: str = finding.ruling
    if model is not None and finding.claim.op == "is_gradient":
        verdict = _GRADIENT_VERDICTS[verdict]
    return _first_accepted(model, text(finding.claim), verdict, _attempts(finding))


def _of_a_stretch(stretch: Stretch) -> Certificate:
    attempts = ((evidence, Search()) for evidence in stretch.evidence)
    return _first_accepted(model_data(stretch.model), stretch.claim, stretch.verdict, attempts)


def _first_accepted(
    model: object, claim: str, verdict: str, attempts: Iterator[tuple[dict[str, Any], Search]]
) -> Certificate:
    reason = "there is no evidence"
    for evidence, search in attempts:
        certificate = _certificate(model, claim, verdict, evidence)
        try:
            check_claim(json.loads(json.dumps(certificate)), search)
            evidence.update(search.evidence())
            # A system has one solution, which the verifier has just checked. With other hints
            # it may go another way than it did while they were being found.
            if search.evidence().keys() - {"solutions"}:
                check_text(json.dumps(certificate))
        except (Rejected, Unreadable, InputError) as error:
            # The search for hints can pass one of the engine's limits, though the claim did not.
            reason = str(error)
        except RecursionError:
            reason = "the claim is nested too deeply"
        else:
            return certificate
    raise NoCertificate(f"this is beyond the verifier: {reason}")


def _attempts(finding: Finding) -> Iterator[tuple[dict[str, Any], Search]]:
    """Each evidence to try, with the search for its hints."""
    is_classical = isinstance(finding.reason, Because) and finding.reason in _CLASSICAL
    for evidence in _evidence(finding):
        if is_classical:
            # A rule reads no branch, so it needs no cases.
            whole = {key: value for key, value in evidence.items() if key != "splits"}
            yield from ((whole | {"rule": rule}, Search()) for rule in RULES)
        yield evidence, Search(completes_squares=is_classical)


def _evidence(finding: Finding) -> Iterator[dict[str, Any]]:
    """The evidence but for its hints, in each way that a counterexample can stand for i and j."""
    witness = finding.witness
    if finding.scope.model is not None:
        yield from _on_a_model(finding, finding.scope.model)
        return
    ranges = {"ranges": {name: span.text() for name, span in finding.scope.ranges.items()}}
    if witness is None or witness.model is None:
        starts_alive = Hypothesis.STARTS_ALIVE in finding.scope.hypotheses
        yield ranges | ({"starts_alive": True} if starts_alive else {})
        return
    used = nodes.indices_in(finding.claim)
    for chosen in itertools.product(witness.model.parameters, repeat=len(used)):
        indices = {"indices": dict(zip(used, chosen, strict=True))} if used else {}
        yield {
            **ranges,
            "model": model_data(witness.model),
            **indices,
            **_witness(finding, witness),
        }


def _on_a_model(finding: Finding, model: Model) -> Iterator[dict[str, Any]]:
    """The plainest evidence, and then what may do where that does not."""
    claim, witness = in_primitives(finding.claim), finding.witness
    bound = {node.args[1].name for node in nodes.walk(claim) if node.op == "limit"}
    bound = {symbol_of(model, name) for name in bound}
    declared = {
        n: span.text() for n, span in (model.declared or model.ranges).items() if n in bound
    }
    shared = {"declared": declared} if declared else {}
    if witness is not None:
        yield shared | _witness(finding, witness)
        if witness.bounds and claim.ops & (operations.KINKED | operations.LONG_RUN):
            # The verifier bounds only solutions of linear systems, but it can try exact values.
            yield shared | _witness(finding, replace(witness, bounds=()))
        return
    points = {}
    if claim.ops & operations.KINKED and claim.op != "is_continuous":
        with suppress(InputError, Undecided):
            points = splits(model, finding.claim)
    yield shared | ({"splits": points} if points else {})


def _witness(finding: Finding, witness: Witness) -> dict[str, Any]:
    def written(point: Point) -> dict[str, str]:
        if finding.claim.op == "never_gradient" and finding.scope.model is not None:
            # Its proof leaves the other symbols free, and its refutation the parameters.
            parameters, proved = finding.scope.model.parameters, finding.ruling == "proved"
            point = {n: value for n, value in point.items() if (n in parameters) == proved}
        return {name: text(value) for name, value in point.items()}

    found = {
        "at": written(witness.at),
        "other": witness.other and written(witness.other),
        "parameters": list(witness.parameters),
        "bounds": [list(map(text, ends)) for ends in witness.bounds],
    }
    if finding.claim.op == "never_gradient" and written(witness.at).keys() != witness.at.keys():
        # Bounds hold at one point, and this claim is about all values of the other symbols.
        del found["bounds"]
    return {key: value for key, value in found.items() if value}

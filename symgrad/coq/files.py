"""The text of each file of an exported folder."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction

from symgrad.coq import syntax, terms
from symgrad.coq.claims import Always, NoGradient, Theorem
from symgrad.coq.export import Export
from symgrad.coq.folder import library_files
from symgrad.coq.syntax import applied, listed, string
from symgrad.coq.terms import Term
from symgrad.coq.translation import Choice
from symgrad.runtime.marks import SIGNATURE

_STATEMENT_HEAD = f"""\
(* {SIGNATURE}. Definitions.v says what each word means, and no other file need be read.
   `make` has Coq check the theorems, and print the axioms that each rests on. *)
From Symgrad Require Import Definitions.
From Symgrad Require Evidence.
Set Default Timeout 300."""
_EVIDENCE_HEAD = f"""\
(* {SIGNATURE}. Nothing here is trusted: `check` tests it, and Claims.v proves that sound. *)
From Symgrad Require Import Claims.

Definition g := Var Gamma."""


def folder_files(export: Export) -> dict[str, str]:
    evidence = "\n".join(_evidence(export)) + "\n"
    syntax.require_room(len(evidence.encode()))
    files = {"Statement.v": "\n\n".join(filter(None, _statement(export))) + "\n"}
    for path in library_files():
        mark = f"(* {SIGNATURE}. *)\n" if path.suffix == ".v" else ""
        files[path.name] = mark + path.read_text(encoding="utf-8")
    return files | {"Evidence.v": evidence}


def _definitions(export: Export, roots: Iterable[Term], written: dict[str, str]) -> str:
    """Return the definitions that the terms use, inner ones first, but for those in `written`."""
    earlier = len(written)

    def visit(term: Term) -> None:
        if term.name not in written:
            for part in term.parts:
                visit(part)
            if term.name:
                written[term.name] = f"Definition {_definition(export, term)}."

    for root in roots:
        visit(root)
    return "\n".join([*written.values()][earlier:])


def _definition(export: Export, term: Term) -> str:
    # Coq cannot infer the type of a theta that is not used, as where each logit is a constant.
    head = term.spelling.replace(" theta", " (theta : parameters)")
    if term.form == "Share":
        group, share = term.share
        return f"{head} := {export.translation.shares.groups[group].text(share)}"
    if term.form == "Named":
        return f"{head} :=\n  {terms.text(term.parts[0])}"
    head = f"{term.name} (gamma : R) (theta : parameters){'' if term.index is None else ' i'}"
    return f"{head} : quantity :=\n  {terms.sum_definition(term)}"


def _model_rows(export: Export, written: Callable[[Choice], str]) -> str:
    rows = (
        f"    ({string(state)}, [\n" + ";\n".join(f"      {written(way)}" for way in row) + "])"
        for state, row in export.translation.rows.items()
    )
    return "[\n" + ";\n".join(rows) + "]"


def _starts(export: Export, written: Callable[[Fraction], str]) -> str:
    return listed(f"({string(s)}, {written(p)})" for s, p in export.translation.start.items())


def _moves(choice: Choice, constructor: str, written: Callable[[Fraction], str]) -> str:
    return listed(
        f"{constructor} {written(move.probability)} {written(move.reward)} {string(move.to)}"
        for move in choice.moves
    )


def _statement(export: Export) -> Iterator[str]:
    """Yield the paragraphs of Statement.v."""

    def action(choice: Choice) -> str:
        policy, outcomes = (
            terms.text(choice.policy),
            _moves(choice, "Outcome", syntax.real_argument),
        )
        return f"Action {string(choice.action)} (fun theta => {policy}) {outcomes}"

    written: dict[str, str] = {}
    policies = (choice.policy for row in export.translation.rows.values() for choice in row)
    yield _STATEMENT_HEAD
    yield _definitions(export, policies, written)
    yield (
        "(* An action has a probability and outcomes, each a chance, a reward and a state. *)\n"
        f"Definition model : mdp := {{|\n  start := {_starts(export, syntax.real)};\n"
        f"  states := {_model_rows(export, action)} |}}."
    )
    for theorem, _ in export.proved:
        yield _definitions(export, theorem.formulas(), written)
        yield _theorem(theorem)


def _theorem(theorem: Theorem) -> str:
    claims = " /\\\n".join(f"  (* {part.comment} *)\n  {_claim(part)}" for part in theorem.claims)
    return (
        f"Theorem {theorem.name} : forall gamma, {theorem.discounts.text()} ->\n{claims}.\n"
        f"Proof. exact Evidence.{theorem.name}_holds. Qed.\n"
        f"Locate {theorem.name}. Print Assumptions {theorem.name}."
    )


def _claim(claim: Always | NoGradient) -> str:
    if isinstance(claim, Always):
        premises = "".join(f" {condition.text()} ->" for condition in claim.conditions)
        assertions = " /\\\n    ".join(assertion.text() for assertion in claim.assertions)
        return f"(forall theta : parameters,{premises}\n    {assertions})"
    region = " /\\ ".join(bound.text() for bound in claim.region) or "True"
    return (
        f"~ is_gradient {listed(map(string, claim.components))} (fun theta => {region})\n"
        f"    (fun theta i => {terms.text(claim.update)})"
    )


def _evidence(export: Export) -> Iterator[str]:
    groups = export.translation.shares.groups
    yield _EVIDENCE_HEAD
    for number, group in enumerate(groups):
        for k in range(len(group.logits)):
            yield f"Definition {terms.share_code(number, k)} := Var (Share {number} {k})."
    for term in export.translation.named.values():
        yield f"Definition {term.name} := {terms.code(term.parts[0], 'polynomial')}."
    for code, name in export.definitions.names.items():
        yield f"Definition {name} := {code}."

    def choice_code(choice: Choice) -> str:
        policy = terms.code(choice.policy, "polynomial")
        return f"Choice {string(choice.action)} {policy} {_moves(choice, 'Move', syntax.rational)}"

    parts = listed(group.code() for group in groups), _starts(export, syntax.rational)
    yield f"\nDefinition data := {applied('Model', *parts, _model_rows(export, choice_code))}."
    for theorem, evidence in export.proved:
        name = theorem.name
        yield f"\nDefinition {name}_evidence := {evidence}."
        yield f"Lemma {name}_holds : statement data {name}_evidence."
        yield "Proof. apply check_sound. vm_cast_no_check (eq_refl true). Qed."

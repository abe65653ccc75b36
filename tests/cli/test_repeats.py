"""Where an option is given twice, the last value never wins silently."""

import click
import pytest

from symgrad.cli.program import main

SINGLE = [
    (name, option.opts)
    for name, command in main.commands.items()
    for option in command.params
    if isinstance(option, click.Option) and not (option.multiple or option.is_flag)
]


@pytest.mark.parametrize(("name", "flags"), SINGLE, ids=str)
def test_an_option_that_takes_one_value_is_refused_twice(run, name, flags):
    result = run(name, flags[0], "1", f"{flags[-1]}=2", status=2)
    assert f"{flags[-1]} is given 2 times, but `{name}` takes one" in result.stderr


def test_two_updates_are_sent_to_audit(run):
    updates = "--update", "reinforce", "--update", "ppo"
    assert "`symgrad audit` compares several" in run("check", "figure1", *updates, status=2).stderr
    assert "reinforce" in run("audit", "figure1", *updates).stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("derive figure1 --at gamma=1 gamma=0", "gives 'gamma' two values"),
        ("derive figure1 --at gamma=1 --at γ=0", "no value of γ"),
        ("decide J==0 --at gamma=1/2 --at γ=0", "γ"),
        ("derive figure1 --let x=J --let x=0 --formula x", "gives 'x' two values"),
        ("discounts figure2 --start theta=1 θ=2", "gives 'theta' two values"),
        ("import FrozenLake-v1 -o a --option map_name=4x4 --option map_name=8x8", "two values"),
        ("decide J==0 --model figure1 --for-which gamma --counterexample a", "has none"),
    ],
)
def test_no_name_gets_two_values_and_no_option_is_dropped(run, command, message):
    assert message in run(*command.split(), status=2).stderr


def test_a_flag_or_the_same_value_of_a_name_may_be_repeated(run):
    once = run("derive", "figure1", "--json", "--at", "gamma=1")
    assert run("derive", "figure1", "--json", "--json", "--at", "gamma=1", "γ=1") == once

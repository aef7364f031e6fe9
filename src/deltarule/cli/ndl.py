"""`deltarule ndl`."""

import inspect
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from deltarule.core.errors import InputError, join_words, pluralise
from deltarule.files.saving import check_file

app = App(name="ndl", help="Naive discriminative learning: Rescorla-Wagner on a corpus.")

Duplicates = Literal["once", "each"] | None
Header = Literal["yes", "no"] | None


@app.command
def train(
    events: list[Path],
    /,
    *,
    out: Path,
    salience: float | None = None,
    learning_rate: float | None = None,
    extinction_rate: float | None = None,
    asymptote: float | None = None,
    weights: Path | None = None,
    equilibrium: bool = False,
    cue_vectors: Path | None = None,
    outcome_vectors: Path | None = None,
    keep: Path | None = None,
    duplicates: Duplicates = None,
    header: Header = None,
    cores: int | None = None,
    force: bool = False,
) -> None:
    """Learn weights from event files.

    Args:
        events: Files with an event on each line, compressed or not. They are learnt in turn.
        out: The netCDF file to write, such as weights.nc.
        salience: Alpha; by default 0.1.
        learning_rate: Beta for the outcomes that occur; by default 0.1. With vectors it is the one rate, 0.01.
        extinction_rate: Beta for those that do not; by default the same.
        asymptote: Lambda; by default 1.
        weights: Earlier weights to go on from.
        equilibrium: Solve for the weights at which learning would settle.
        cue_vectors: A table or netCDF file with a vector for each cue, to learn by the Widrow-Hoff rule.
        outcome_vectors: The same for the outcomes.
        keep: A file with an outcome on each line. Only those are learnt.
        duplicates: How a cue counts that is in an event more than once.
        header: Whether the first line is one. By default it is if it says cues and outcomes.
        cores: How many to use; by default, all.
        force: Replace the file if it exists.
    """
    _check_out(out, force, [".nc"], [*events, weights, cue_vectors, outcome_vectors, keep])
    import deltarule as dr

    method: Any = (
        dr.ndl.equilibrium if equilibrium else dr.ndl.widrow_hoff if cue_vectors or outcome_vectors else dr.ndl.train
    )
    options = {
        "salience": salience,
        "learning_rate": learning_rate,
        "extinction_rate": extinction_rate,
        "asymptote": asymptote,
        "weights": weights,
        "cue_vectors": cue_vectors,
        "outcome_vectors": outcome_vectors,
        "outcomes": keep,
        "cores": cores,
    }
    given = {name: value for name, value in options.items() if value is not None}
    if idle := [name for name in given if name not in inspect.signature(method).parameters]:
        flags = ("--" + name.replace("outcomes", "keep").replace("_", "-") for name in idle)
        raise InputError(f"{join_words(flags)} cannot be used with {'--equilibrium' if equilibrium else 'vectors'}.")
    learnt = method(events, **given, **_parse_reading(duplicates, header))
    dr.ndl.save(learnt, out, force)
    sides = " by ".join(f"{size:,} {str(axis).replace('_', ' ')}" for axis, size in learnt.sizes.items())
    total = int(learnt.attrs["number_events"].rpartition("|")[2])
    print(f"Learnt from {pluralise(total, 'event')}, and wrote the weights of {sides} to {out}")
    if keep:
        print(learnt.attrs["filter"].rpartition(" | ")[2])


@app.command
def events(
    corpus: list[Path],
    /,
    *,
    out: Path,
    cues: Literal["trigrams", "bigrams", "words"] = "trigrams",
    unit: Literal["window", "neighbours", "context"] | None = None,
    window: str | None = None,
    context: Literal["document", "line"] = "document",
    lower_case: bool = False,
    allowed_symbols: str | None = None,
    duplicates: Literal["once", "each"] = "once",
    word_list: Annotated[bool | None, Parameter(negative="--running-text")] = None,
    seed: int = 0,
    force: bool = False,
) -> None:
    """Turn running text, or a list of words with frequencies, into an event file.

    Args:
        corpus: Text files.
        out: The file to write, such as events.tab.gz.
        cues: The letter n-grams of an event's words, with the words as outcomes; or the words themselves.
        unit: What makes an event: a window that slides along, a word with its neighbours as cues, or a whole context.
            By default a window, or with word cues the neighbours.
        window: How many words; by default 3. For neighbours, BEFORE,AFTER; by default 2,2.
        context: What no event may cross. A document is a file, or the text up to the mark ---end.of.document---.
        lower_case: Fold capitals.
        allowed_symbols: The characters to keep, such as a-z. Any other splits a word. By default, all.
        duplicates: How to list a name that is in an event more than once.
        word_list: The corpus lists words with their frequencies. Each token is an event, in a shuffled order.
        seed: The same seed gives a word list the same order.
        force: Replace the file if it exists.
    """
    import deltarule as dr

    written = dr.ndl.events(
        corpus,
        out,
        cues=cues,
        unit=unit,
        window=_parse_window(window) if window else None,
        context=context,
        lower_case=lower_case,
        allowed_symbols=allowed_symbols,
        remove_duplicates=duplicates == "once",
        word_list=word_list,
        seed=seed,
        force=force,
    )
    print(written.summary())


@app.command
def activate(
    events: list[Path],
    /,
    *,
    weights: Path,
    out: Path,
    ignore_missing_cues: bool = False,
    duplicates: Duplicates = None,
    header: Header = None,
    force: bool = False,
) -> None:
    """Find what the weights make of each event's cues.

    Args:
        events: Event files.
        weights: What `train` wrote.
        out: A .csv file gets a row for each event, with the activation of its own outcomes and the best outcome of all.
            A .nc file gets every outcome's activation for every event.
        ignore_missing_cues: Give no weight to cues that were never learnt.
        duplicates: How a cue counts that is in an event more than once.
        header: Whether the first line is one. By default it is if it says cues and outcomes.
        force: Replace the file if it exists.
    """
    _check_out(out, force, [".csv", ".nc"], [*events, weights])
    import deltarule as dr

    options = {"ignore_missing_cues": ignore_missing_cues, **_parse_reading(duplicates, header)}
    if out.suffix.lower() == ".nc":
        activations = dr.ndl.activate(events, weights, **options)
        dr.ndl.save(activations, out, force)
        sizes = pluralise(activations.sizes["outcomes"], "outcome"), pluralise(activations.sizes["events"], "event")
        print(f"Wrote the activations of {' for '.join(sizes)} to {out}")
        note = activations.attrs.get("filter")
    else:
        table = dr.ndl.predict(events, weights, **options)
        dr.save_table(table, out, force)
        share = table["frequency"][table["correct"]].sum() / table["frequency"].sum()
        size = pluralise(len(table), "event")
        print(f"Wrote {size} to {out}. The best outcome is one of the event's own in {share:.1%}.")
        note = table.attrs.get("filter")
    if note:
        print(f"! {note}")


def _parse_reading(duplicates: Duplicates, header: Header) -> dict[str, Any]:
    return {"remove_duplicates": duplicates and duplicates == "once", "header": header and header == "yes"}


def _check_out(out: Path, force: bool, endings: list[str], sources: list[Path | None]) -> None:
    if out.suffix.lower() not in endings:
        raise InputError(f"{out} must be the name of a file, ending in {' or '.join(endings)}.")
    check_file(out, force, [source for source in sources if source])


def _parse_window(text: str) -> Any:
    try:
        sides = tuple(map(int, text.split(",")))
    except ValueError:
        raise InputError(f'--window takes a number of words, or BEFORE,AFTER, and got "{text}".') from None
    return sides if len(sides) > 1 else sides[0]

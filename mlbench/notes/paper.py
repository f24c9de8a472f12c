"""Notes on the papers' tables and figures."""

from mlbench._utils.wording import counted, listed
from mlbench.notes.note import note


@note("quick-reproduction")
def quick_reproduction() -> str:
    return (
        "This is the quick version, on generated data. It says nothing about the paper's datasets."
    )


@note("leaderboard-not-fetched")
def leaderboard_not_fetched(n_missing: int, n_datasets: int) -> str:
    return (
        f"{n_missing} of the leaderboard's {n_datasets} datasets are missing. To get them: "
        "mlbench fetch leaderboard"
    )


@note("other-image-features")
def other_image_features(dataset: str, network: str | None) -> str:
    features = network or "LEAR's hand-crafted"
    return f"{dataset} has {features} features here; the paper's came from a VGG network."


@note("paper-datasets-missing")
def paper_datasets_missing(commands: dict[str, str]) -> str:
    them = "it" if len(commands) == 1 else "them"
    return f"Missing: {listed(list(commands))}. To get {them}: {'; '.join(commands.values())}"


@note("rows-not-run")
def rows_not_run(n_missing: int, n_rows: int) -> str:
    return f"{n_missing} of the {n_rows} rows were not run, and have dashes."


@note("settings-on-grid-edges", detail=True)
def settings_on_grid_edges(protocol: str, datasets_by_method: dict[str, int], count: bool) -> str:
    methods = []
    for method, n_datasets in datasets_by_method.items():
        methods.append(f"{method} ({counted(n_datasets, 'dataset')})" if count else method)
    return (
        f"Under the {protocol} protocol, a setting was chosen at the edge of its grid, and a "
        f"better one may lie beyond, for {', '.join(methods)}."
    )


@note("caveat-of-a-protocol", detail=True)
def caveat_of_a_protocol(protocol: str, caveat: str) -> str:
    return f"{protocol}: {caveat}"

"""All that the report says of one output, and the files that hold it."""

from dataclasses import dataclass, field

from statevc_bench.corpora.ids import file_name
from statevc_bench.report import agreement
from statevc_bench.report.analysis import Analysis
from statevc_bench.report.answer import answer
from statevc_bench.report.breakdowns import by_sex, by_speaker
from statevc_bench.report.differences import differences_tables
from statevc_bench.report.paper import paper_table
from statevc_bench.report.table import Table
from statevc_bench.report.tables import judges_table, scores_table
from statevc_bench.results.layout import Output

TABLES = "tables"  # the folder of all but the main ones
DIFFERENCES = "Paired differences"
Tables = dict[str, Table]  # by the path of their files, without a suffix


@dataclass(frozen=True)
class Plot:
    name: str  # of its files
    title: str
    notes: list[str]


@dataclass
class Section:
    output: Output
    answer: list[str]
    main: Table
    further: Tables  # shown and printed with the main one
    folded: dict[str, Tables]  # for reviewers, by heading
    plots: list[Plot] = field(default_factory=list)

    @property
    def tables(self) -> Tables:
        """All but the main one."""
        return self.further | {k: t for own in self.folded.values() for k, t in own.items()}


def section_of(analysis: Analysis, output: Output) -> Section:
    def filed(tables: dict[str, Table | None]) -> Tables:
        return {f"{TABLES}/{output.name}_{file_name(k)}": t for k, t in tables.items() if t}

    main = scores_table(analysis, output)
    agreements, sentences = agreement.agreement(analysis, output)
    further = {
        "paper": paper_table(analysis, output),
        "judges": judges_table(analysis, output, main),
    }
    differences, metrics = differences_tables(analysis, output), (analysis.sim, analysis.error_rate)
    folded: dict[str, dict[str, Table | None]] = {
        agreement.TITLE: {**agreements},
        DIFFERENCES: {f"{name}_differences": t for name, t in differences.items()},
        "By sex pairing": {f"{m.name}_by_sex": by_sex(analysis, output, m) for m in metrics},
        "By target speaker": {
            f"{m.name}_by_speaker": by_speaker(analysis, output, m) for m in metrics
        },
    }
    return Section(
        output,
        [*answer(analysis, output), *sentences],
        main,
        filed(further),
        {heading: own for heading, tables in folded.items() if (own := filed(tables))},
    )


def plot_names(outputs: list[Output]) -> dict[str, str]:
    """By output: the name of its figure's files. The first table of several rows gets one too."""
    names = {o.name: o.name for o in outputs if o.kind != "table"}
    compared = [o for o in outputs if o.kind == "table" and len(o.rows) > 1]
    if compared and "tradeoff" not in names:
        names[compared[0].name] = "tradeoff"
    return names


def plot_of(analysis: Analysis, output: Output, name: str) -> Plot:
    title = f"SIM against {analysis.error_rate.label}" if output.kind == "table" else output.caption
    failed = any(analysis.failed[row.system] for row in output.rows)
    return Plot(name, title, figure_notes(analysis, failed))


def figure_notes(analysis: Analysis, has_failures: bool) -> list[str]:
    """Without the warning of weights, which is in the picture itself."""
    notes = [f"{analysis.setting}."]
    notes += [note for note in analysis.caveats if note != analysis.warning]
    if analysis.has_intervals:
        notes.append("Bars and bands are 95% confidence intervals.")
    if has_failures:
        notes.append("A system with failed pairs is scored on the rest.")
    return notes

"""Writing every table, figure and page of a run from its saved results."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.answer import about_claims
from statevc_bench.report.citations import BIBLIOGRAPHY
from statevc_bench.report.claims import claims_table
from statevc_bench.report.latex import figure_float, table_float
from statevc_bench.report.page import write_page
from statevc_bench.report.protocol import Protocol
from statevc_bench.report.sections import (
    DIFFERENCES,
    TABLES,
    Plot,
    Section,
    plot_names,
    plot_of,
    section_of,
)
from statevc_bench.report.table import Table, as_markdown, wrapped
from statevc_bench.results.layout import Output
from statevc_bench.results.publishing import publishing
from statevc_bench.results.run import Run
from statevc_bench.results.tabular import write_table


def write_report(results: Run, outputs: Sequence[Output] | None = None) -> str:
    """Write into the results' folder, and return the main tables as plain text.

    `outputs` take the place of the run's own.
    """
    with publishing(results.folder) as staging:
        return _write(Analysis(results, outputs), staging)


def report_files(outputs: list[Output]) -> list[str]:
    """The names that `write_report` writes outside the folder of further tables."""
    names = ["summary.csv", "report.html", "protocol.md", "protocol.tex", BIBLIOGRAPHY.name]
    names += [
        f"{o.name}.{end}" for o in outputs if o.kind != "sweep" for end in ("csv", "md", "tex")
    ]
    ends = (".png", ".pdf", "_figure.tex")
    return names + [name + end for name in plot_names(outputs).values() for end in ends]


def _write(analysis: Analysis, folder: Path) -> str:
    write_table(analysis.results.summary, folder / "summary.csv")
    (folder / TABLES).mkdir()
    sections, printed, plots = list[Section](), [], plot_names(analysis.outputs)
    for output in analysis.outputs:
        if output.kind != "sweep":  # whose rows are already in a table
            sections.append(section := section_of(analysis, output))
            _write_section(analysis, section, folder)
            printed.append("".join(f"{wrapped(sentence)}\n" for sentence in section.answer))
            printed += [table.plain() for table in (section.main, *section.further.values())]
        if output.name in plots:
            sections[-1].plots.append(plot := plot_of(analysis, output, plots[output.name]))
            _write_plot(analysis, output, plot, folder)
    if claims := claims_table(analysis):
        _write_table(analysis, claims, Output("claims"), folder / TABLES / "claims")
        printed += [f"{about_claims(claims)}\n", claims.plain()]
    protocol = Protocol(analysis)
    (folder / "protocol.md").write_text(protocol.markdown(), "utf-8")
    (folder / "protocol.tex").write_text(protocol.latex(), "utf-8")
    shutil.copyfile(BIBLIOGRAPHY, folder / BIBLIOGRAPHY.name)
    write_page(analysis, sections, claims, protocol.text(), folder / "report.html")
    return "\n".join(printed)


def _write_section(analysis: Analysis, section: Section, folder: Path) -> None:
    output = section.output
    for stem, table in section.tables.items():
        _write_table(analysis, table, output, folder / stem)
    label = output.ref if output.kind == "table" else ""
    _write_table(analysis, section.main, output, folder / output.name, label)
    differences = section.folded.get(DIFFERENCES, {})
    tables = [section.main, *section.further.values(), *differences.values()]
    sentences = "".join(f"- {as_markdown(sentence)}\n" for sentence in section.answer)
    text = "\n".join([sentences, *(table.markdown() for table in tables)])
    (folder / f"{output.name}.md").write_text(text, "utf-8")


def _write_table(
    analysis: Analysis, table: Table, output: Output, stem: Path, label: str = ""
) -> None:
    latex = table_float(table, output, label or f"tab:{stem.name}", analysis.warning)
    Path(f"{stem}.tex").write_text(latex, "utf-8")
    Path(f"{stem}.md").write_text(table.markdown(), "utf-8")
    write_table(table.frame().assign(**analysis.results.stamp), Path(f"{stem}.csv"))


def _write_plot(analysis: Analysis, output: Output, plot: Plot, folder: Path) -> None:
    from statevc_bench.report.figures import draw

    draw(analysis, output, folder / plot.name)
    caption, label = ("", "") if output.kind == "table" else (output.latex_caption, output.ref)
    latex = figure_float(
        plot.name, plot.title, caption, plot.notes, output, label or f"fig:{plot.name}"
    )
    (folder / f"{plot.name}_figure.tex").write_text(latex, "utf-8")

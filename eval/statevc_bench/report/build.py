"""Writing every table, figure and page of a run from its saved results."""

from pathlib import Path

from statevc_bench.report.analysis import Analysis
from statevc_bench.report.claims import claims_table
from statevc_bench.report.page import Section, write_page
from statevc_bench.report.paper import paper_table
from statevc_bench.report.summary import output_frame
from statevc_bench.report.tables import differences_table, extra_table, scores_table
from statevc_bench.results.layout import Output
from statevc_bench.results.publishing import publishing
from statevc_bench.results.run import Run
from statevc_bench.results.tabular import write_table


def write_report(results: Run) -> str:
    """Write into the results' folder, and return the main tables as plain text."""
    with publishing(results.folder) as staging:
        return _write(Analysis(results), staging)


def report_files(outputs: list[Output]) -> list[str]:
    """The names that `write_report` writes."""
    names = ["summary.csv", "report.html"]
    names += [
        f"{o.name}.{end}" for o in outputs if o.kind != "sweep" for end in ("csv", "md", "tex")
    ]
    return names + [f"{n}.{end}" for n, _ in _figures(outputs).values() for end in ("png", "pdf")]


def _write(analysis: Analysis, folder: Path) -> str:
    results = analysis.results
    write_table(results.summary, folder / "summary.csv")
    sections, printed = [], []
    figures = _figures(results.outputs)
    for output in results.outputs:
        main = scores_table(analysis, output)
        beside, extra = paper_table(analysis, output), extra_table(analysis, output)
        tables = [t for t in (main, beside, differences_table(analysis, output), extra) if t]
        if output.kind != "sweep":  # whose rows are already in a table
            printed += [table.plain() for table in (main, beside, extra) if table]
            sections.append(Section(output.name, output.caption, tables))
            write_table(output_frame(analysis, output), folder / f"{output.name}.csv")
            (folder / f"{output.name}.md").write_text(
                "\n".join(t.markdown() for t in tables), "utf-8"
            )
            (folder / f"{output.name}.tex").write_text(
                "\n".join(t.latex() for t in tables), "utf-8"
            )
        if output.name in figures:
            from statevc_bench.report.figures import draw

            name, about = figures[output.name]
            draw(analysis, output, folder / name)
            sections[-1].figures[name] = about
    claims = claims_table(analysis)
    write_page(analysis, sections, claims, folder / "report.html")
    return "\n".join(printed + ([claims.plain()] if claims else []))


def _figures(outputs: list[Output]) -> dict[str, tuple[str, str]]:
    """By output: the file name of its figure, and what it shows."""
    figures = {o.name: (o.name, o.caption) for o in outputs if o.kind != "table"}
    compared = [o for o in outputs if o.kind == "table" and len(o.rows) > 1]
    if compared and "tradeoff" not in figures:
        figures[compared[0].name] = "tradeoff", "Similarity against word errors"
    return figures

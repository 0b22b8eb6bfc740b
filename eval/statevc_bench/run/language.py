"""Refusing sources that are not English and name no language, before anything is converted."""

from collections.abc import Sequence

from statevc.compute.batching import batches
from statevc.io.errors import UserError
from statevc_bench.corpora.pairs import Pair
from statevc_bench.corpora.recordings import Recording, seconds_of
from statevc_bench.judges.language import SpokenLanguage
from statevc_bench.run.encoding import each_or_error
from statevc_bench.run.progress import progress_bar
from statevc_bench.run.workspace import Workspace
from statevc_bench.store import keys

MIN_SECONDS = 3  # on less, Whisper mistakes English too often
# The least probable of test-clean's sources has 0.76, and 0.12 in white noise at 0 dB.
MIN_ENGLISH = 0.05
BATCH = 16
HINT = (
    "Give their language, as judge.language=de or in a manifest's column `language`. "
    "If they are English, give judge.language=en."
)


def check_language(workspace: Workspace, pairs: Sequence[Pair]) -> None:
    judge, store = SpokenLanguage(), workspace.store
    sources = dict.fromkeys(Recording.of(pair.source) for pair in pairs if not pair.source.language)
    own_keys = {
        source: keys.key("language", workspace.identity(judge), workspace.digest(source))
        for source in sources
        if seconds_of(source) >= MIN_SECONDS
    }

    def refuse_foreign(heard: Sequence[Recording]) -> None:
        lines = [
            f"{source.paths[0]}: sounds like {verdict['language']}, not English"
            for source in heard
            if (verdict := store.get(own_keys[source])) and verdict["english"] < MIN_ENGLISH
        ]
        if lines:
            raise UserError("\n".join([*lines, HINT]))

    refuse_foreign([*own_keys])
    if not (new := [source for source, key in own_keys.items() if key not in store]):
        return
    detect = workspace.load(judge)
    with progress_bar("checking the language", len(new)) as bar:
        for batch in batches(new, lambda _: 1, BATCH):
            verdicts = each_or_error(lambda own: detect([*map(workspace.read, own)]), batch)
            for source, verdict in zip(batch, verdicts, strict=True):
                if not isinstance(verdict, Exception):  # an unreadable one fails its pairs later
                    store.put(own_keys[source], verdict)
            refuse_foreign(batch)
            store.checkpoint()
            bar.update(len(batch))
    workspace.unload(judge)

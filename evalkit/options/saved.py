"""The options for saved reports, which are judged again or compared, but not computed."""

from evalkit.options.declaration import borrowed_option, declared_options
from evalkit.options.run import RunOptions

JUDGING_OPTIONS = declared_options([RunOptions], traits=())
COMPARING_OPTIONS = {"rank_by": borrowed_option(RunOptions, "rank_by")} | {
    keyword: option
    for keyword, option in JUDGING_OPTIONS.items()
    if keyword not in ("baseline", "name", "commit", "date")
}

# The terms that their help is filled in with.
JUDGING_TERMS = {"gate": "map >= baseline - 0.01", "baseline": "its saved report"}
COMPARING_TERMS = {"gate": "latency_p95_ms <= 20"}

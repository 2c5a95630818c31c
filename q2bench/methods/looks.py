"""What the rest needs to know of methods by name. It imports nothing, so that a report loads no torch."""

BASELINE = "sac"
"""What the others are to improve on, unless the user names another."""
HEADLINE = "q2"
"""The other one that `doctor` times, and that messages give as an example."""

# Okabe and Ito's colour-blind-safe palette without its yellow, and three of Paul Tol's muted colours.
LOOKS = {
    "sac": ("#444444", "solid"),
    "q2": ("#D55E00", "solid"),
    "mico": ("#0072B2", "solid"),
    "dbc": ("#009E73", "solid"),
    "dbc-normed": ("#CC79A7", "solid"),
    "q2-a": ("#E69F00", "solid"),
    "mico-sa": ("#56B4E9", "solid"),
    "q2-stable": ("#D55E00", "dashed"),
    "deepmdp": ("#332288", "solid"),
    "simsr": ("#999933", "solid"),
    "rap": ("#882255", "solid"),
    "drq": ("#56B4E9", "dashed"),
    "drq-v2": ("#332288", "dashed"),
    "rad": ("#999933", "dashed"),
    "curl": ("#882255", "dashed"),
    "sac-ae": ("#E69F00", "dashed"),
    "svea": ("#009E73", "dashed"),
    "spr": ("#CC79A7", "dashed"),
}
"""Each one's colour and line, in every suite, and in other projects' score files too."""

ABLATIONS = {"q2-a": "q2", "mico-sa": "mico"}
"""Those of the Q² paper, each with the method that it was derived from. They get a figure of their own."""

BROUGHT_SETTINGS = {"drq-v2": {"agent.backbone": "ddpg"}}
"""Those that make a built-in what it is. They rank as a variant's own `set`, above the rest of its suite."""

VERSIONED = ("DrQ", "Dreamer")
"""In a path, `DrQ-v2` is a method, though it is spelled as Gymnasium's task `Ant-v4` is."""

"""The sample project. Its cases are synthetic; its outputs, raters and judge are simulated."""

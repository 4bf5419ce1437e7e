"""The rubric editor. It is not in `rubrics` because it counts labels and previews the labelling page."""

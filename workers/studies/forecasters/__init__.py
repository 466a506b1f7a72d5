"""Scripts that serve as zero-shot arms from another environment. They import nothing of ours."""

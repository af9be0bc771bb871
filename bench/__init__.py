"""Speed and accuracy, measured. docs/benchmarks.md says how to run each benchmark."""

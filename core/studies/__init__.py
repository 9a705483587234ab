"""Work that takes many model calls and ends in data or a report: filter, audit, synth, train, probe."""

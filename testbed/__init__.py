"""What the tests and the benchmarks share: real servers, stand-in hardware and made-up data."""

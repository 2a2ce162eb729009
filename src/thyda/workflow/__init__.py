"""A content-addressed cache of stages, and the executors that run them."""

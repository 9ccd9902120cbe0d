# Its tests are skipped but where scripts/release has unpacked Prometheus.
grpc_retry_tests(prometheus_test test_support)

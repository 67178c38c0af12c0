# Three shards, and a report with no gate.
gateway:
  models:
    medgemma:
      endpoint: http://vllm.models:8000/v1
      model: google/medgemma-27b-it
data:
  existingClaim: benchmarks
results:
  accessMode: ReadWriteMany
  storageClassName: nfs
evaluations:
  perception:
    model: medgemma
    args: [chexpercept, /data/chexpercept, --concurrency, 32]
    shards: 3

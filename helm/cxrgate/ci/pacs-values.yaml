# Labels in S3 and images in a PACS, so there is no data volume.
gateway:
  models:
    classifier:
      endpoint: triton://triton.models:8001
evaluations:
  acceptance:
    model: classifier
    args:
      - classify
      - s3://studies/export.csv
      - --key=AccessionNumber
      - --images=dicomweb+https://pacs.example.org/dicom-web
evaluator:
  env:
    - {name: CXRGATE_PACS_URL, value: "https://pacs.example.org/dicom-web"}
    - {name: CXRGATE_PACS_TOKEN_FILE, value: /etc/cxrgate/secrets/pacs/token}
  secretFiles: [pacs]
  # With AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL.
  envFrom:
    - secretRef: {name: s3}
networkPolicy:
  evaluatorEgress:
    - ports: [{port: 443, protocol: TCP}]
      to:
        - ipBlock: {cidr: 192.0.2.0/24}

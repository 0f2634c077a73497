from_bucket:
  target: server
  outputs:
    server:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('PGPORT') }}"
      user: loader
      password: "{{ env_var('PGPASSWORD') }}"
      dbname: postgres
      schema: raw
  connections:
    vendor:
      type: s3
      endpoint: "{{ env_var('S3_ENDPOINT') }}"  # Leave it out for Amazon's own.
      region: us-east-1
      access_key_id: "{{ env_var('S3_KEY') }}"
      secret_access_key: "{{ env_var('S3_SECRET') }}"

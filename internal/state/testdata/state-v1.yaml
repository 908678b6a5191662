# The data of a state as version 1 stores it. Never change this file.
version: "1"
paused: "true"
pauses: '[{"rule":"pods","since":"2026-12-25T09:00:00Z","until":"2026-12-25T11:00:00Z"},{"since":"2026-12-25T09:05:00Z","reason":"incident 42"}]'
halts: '[{"cluster":"eu","rule":"jobs","digest":"5b1f0c","since":"2026-12-25T08:59:01.25Z","objects":150,"limit":"more than 100 objects"},{"cluster":"us","rule":"jobs","digest":"5b1f0c","since":"2026-12-25T08:59:02Z","objects":101,"limit":"more than 100 objects","approved":true}]'
checking: '["asia"]'
accepted: '{"jobs":"77aa01","pods":"9c00de"}'
names: jobs pods
rules: |
  ttl:
      - name: jobs
        preset: job
        after: 7m

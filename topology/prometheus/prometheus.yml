# Scrapes every worker of docker-compose.yml, from a container on its network.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: claimseal
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464}

# What can be given under `credentials`. Each becomes the file /run/fleetlog/NAME, in the services
# listed or else in all, and the variable names that file. `generated` is its key in the chart's own
# Secret, which is used when none is given.
adminKey:
  variable: FLEETLOG_ADMIN_KEY_FILE
  generated: admin-key
  except: [minter]
sessionKvSalt: { variable: SESSION_KV_SALT_FILE, generated: salt }
githubWebhookSecret:
  variable: GITHUB_WEBHOOK_SECRET_FILE
  generated: webhook-secret
  services: [github]

natsUrl: { variable: NATS_URL_FILE }
natsSystemUrl: { variable: FLEETLOG_NATS_SYSTEM_URL_FILE }
natsCa: { variable: FLEETLOG_NATS_CA_FILE }
natsCert: { variable: FLEETLOG_NATS_CERT_FILE }
natsKey: { variable: FLEETLOG_NATS_KEY_FILE }
natsCreds: { variable: FLEETLOG_NATS_CREDS_FILE }

databaseUrl: { variable: DATABASE_URL_FILE, services: &database [projector, forensics] }
# The URL names these, as sslrootcert, sslcert and sslkey.
databaseCa: { services: *database }
databaseCert: { services: *database }
databaseKey: { services: *database }

githubToken: { variable: FLEETLOG_GITHUB_TOKEN_FILE, services: [broker] }
githubAppKey: { variable: FLEETLOG_GITHUB_APP_KEY_FILE, services: [minter] }
slackAppToken: { variable: SLACK_APP_TOKEN_FILE, services: [gateway] }
slackBotToken: { variable: SLACK_BOT_TOKEN_FILE, services: [gateway] }
discordToken: { variable: DISCORD_TOKEN_FILE, services: [gateway] }
googleChatKey: { variable: GOOGLE_APPLICATION_CREDENTIALS, services: [gateway] }
executorToken: { variable: FLEETLOG_EXECUTOR_TOKEN_FILE, services: [gateway] }
modelKey: { variable: FLEETLOG_MODEL_KEY_FILE, services: [agent] }
oidcClientSecret: { variable: FLEETLOG_OIDC_CLIENT_SECRET_FILE, services: [forensics] }

# Starts the bundled Postgres. Its superuser has no password, and so cannot log in from outside.
set -eu
alone() { postgres --single -D "$1" -c exit_on_error=on -c log_min_error_statement=panic postgres >/dev/null; }

# By major version: after an upgrade it starts empty, and is filled again from the log.
data=/data/$(postgres --version | sed -E 's/[^0-9]*([0-9]+).*/\1/')
if [ ! -d "$data" ]; then
  rm -rf /data/new
  initdb -D /data/new --username=postgres --auth=reject --encoding=UTF8 --locale=C >/dev/null
  printf '%s\n' 'CREATE ROLE fleetlog LOGIN CREATEROLE' 'CREATE DATABASE fleetlog OWNER fleetlog' |
    alone /data/new
  mv /data/new "$data"
fi
# A volume's group is given rights at each mount, and a container's pids repeat.
chmod 700 "$data"
rm -f "$data/postmaster.pid"
echo "ALTER ROLE fleetlog PASSWORD '$PASSWORD'" | alone "$data"

printf '%s\n' 'local all postgres peer' 'hostssl fleetlog all all scram-sha-256' >/tmp/hba.conf
install -m 600 /tls/tls.key /tmp/tls.key
exec postgres -D "$data" -c hba_file=/tmp/hba.conf -c unix_socket_directories=/tmp \
  -c ssl=on -c ssl_cert_file=/tls/tls.crt -c ssl_key_file=/tmp/tls.key "$@"

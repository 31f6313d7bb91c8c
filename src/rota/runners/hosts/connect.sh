# Joins standard input and output to a server, through a sandbox's proxy: bash connect.sh HOST PORT
[[ $1 == *:* ]] && set -- "[$1]" "$2"
exec 3<>"/dev/tcp/127.0.0.1/${ROTA_PROXY##*:}" || exit
printf 'CONNECT %s:%s HTTP/1.1\r\n\r\n' "$1" "$2" >&3
read -r _ status why <&3 && read -r _ <&3
[[ $status == 200 ]] || { echo "$why" >&2; exit 1; }
cat <&0 >&3 2>/dev/null &
cat <&3
kill $! 2>/dev/null || true

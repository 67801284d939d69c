#!/bin/sh
# adb and a phone, for test_phone.py and test_push.py. The phone's files are under $PHONE, and
# FAKE_* variables spoil it.
# As with the real adb, the words after `shell` are joined and then parsed by a shell.
# shellcheck disable=SC2317 # the phone's commands are called through eval
app=dev.junco.chat
files=$PHONE/sdcard/Android/data/$app/files

getprop() {
    case $1 in
    ro.build.version.sdk) echo "${FAKE_API:-35}" ;;
    ro.build.version.release) echo 15 ;;
    ro.product.cpu.abilist) echo "${FAKE_ABIS:-arm64-v8a,armeabi-v7a}" ;;
    ro.product.manufacturer) echo Acme ;;
    ro.product.model) echo 'Wren | 5G' ;;
    ro.board.platform) echo pineapple ;;
    *) echo ;;
    esac
}

getconf() { echo 16384; }
input() { :; }

dumpsys() {
    if [ -e "$files/benchmark.txt" ]; then heat=2; else heat=0; fi
    case $1 in
    battery) printf '  AC powered: false\n  USB powered: true\n  level: 80\n  temperature: 3%s5\n' $heat ;;
    thermalservice) printf 'IsStatusOverride: false\nThermal Status: %s\n' $heat ;;
    esac
}

stat() {
    if [ "$1" = -f ]; then echo "${FAKE_FREE_BLOCKS:-9000000} 4096"; else command stat "$@"; fi
}

pidof() {
    [ -e "$PHONE/running" ] && echo 4242
    [ ! -e "$PHONE/doomed" ] || rm -f "$PHONE/running"
}

logcat() {
    case $3 in
    crash) cat "$PHONE/crashes" ;;
    *) printf 'I Mail: a private matter\nI lowmemorykiller: Kill %s\n' $app ;;
    esac
}

am() {
    rm -f "$PHONE/running"
    [ "$1" = force-stop ] && return
    if [ "$1 $2 $3 $4" != "start -S -n $app/.MainActivity" ] || [ "$FAKE_APP" = absent ]; then
        echo 'Error: Activity class does not exist.'
        return
    fi
    touch "$PHONE/running"
    [ "$FAKE_APP" = locked ] || mkdir -p "$files"
    [ "$5 $6 $8 $9" = '--es benchmark --es device' ] || return 0
    case $FAKE_APP in
    "shuns-${10}") echo "Failed: The model did not run only on ${10}" >"$files/benchmark.txt" ;;
    crashes) echo "F DEBUG: >>> $app <<< signal 11 (SIGSEGV)" >"$PHONE/crashes" ;;
    killed) touch "$PHONE/doomed" ;;
    fails) echo 'Failed: too little memory' >"$files/benchmark.txt" ;;
    hangs) ;;
    *)
        printf '%s has %s bytes\nPrefill: 190.0 tokens/s\nDecode: 19.0 tokens/s\nRan on: %s\n' \
            "$7" "$(wc -c <"$files/$7")" "$(echo "${10}" | tr '[:lower:]' '[:upper:]')" \
            >"$files/benchmark.txt"
        ;;
    esac
}

refuse() {
    echo "adb: $1" >&2
    exit 1
}

printf '%s\n' "$*" >>"$PHONE/calls"
if [ "$1" = devices ]; then
    printf 'List of devices attached\n%b\n\n' "${FAKE_DEVICES-R5CT\\tdevice}"
    exit
fi
if [ "$1" != -s ]; then
    case $FAKE_DEVICES in *'\n'*) refuse 'more than one device/emulator' ;; esac
    set -- -s "${FAKE_SERIAL:-R5CT}" "$@"
fi
if [ "$1 $2" != "-s ${FAKE_SERIAL:-R5CT}" ] || [ -e "$PHONE/unplugged" ]; then
    refuse 'device not found'
fi
verb=$3
shift 3
case $verb in
install) [ -z "$FAKE_INSTALL" ] || refuse "failed to install $2: Failure [$FAKE_INSTALL]" ;;
push)
    [ -d "$(dirname "$PHONE$2")" ] || refuse 'a real adb would now make a folder that is its own'
    case $FAKE_CABLE$2 in
    loose*.part) head -c 100 "$1" >"$PHONE$2" && touch "$PHONE/unplugged" && refuse 'EOF' ;;
    lossy*.part) head -c 100 "$1" >"$PHONE$2" && exit ;;
    esac
    cp "$1" "$PHONE$2" && chmod "${FAKE_MODE:-644}" "$PHONE$2"
    ;;
shell)
    cd "$PHONE" || exit
    eval "$(printf '%s' "$*" | sed -E "s#(/data/local/tmp|/sdcard|/proc/meminfo)#$PHONE&#g")"
    ;;
*) refuse "unknown command $verb" ;;
esac

#!/usr/bin/env bash
# Installs or updates the kiosk on 64-bit Raspberry Pi OS. docs/raspberry-pi.md describes it.
set -euo pipefail
shopt -s nullglob
umask 022

usage="Usage: sudo $0 [--wheels FOLDER] [--extras NAMES] [--no-screen | --screen]

  --wheels FOLDER  Use no network. FOLDER is a copy of /opt/edgenir/wheels from another Pi.
  --extras NAMES   Also install these, such as camera,ble. An update keeps them.
  --no-screen      Only the server, without the full-screen browser. An update keeps to that.
  --screen         Add the browser to such an installation."

deploy=$(dirname "$(realpath "$0")")
project=$(realpath "$deploy/../..")
root=${EDGENIR_INSTALL_ROOT:-} # tests install into a scratch folder
prefix=$root/opt/edgenir
wheels=$prefix/wheels
extras_file=$root/etc/edgenir/extras
screen_packages=(weston libgl1-mesa-dri chromium fonts-inter libpam-systemd)
extras=kiosk,onnx
online=true
screen=true

fail() {
    echo "$1" >&2
    exit "${2:-1}"
}

place() {
    install -D -m "${3:-644}" "$deploy/$1" "$root$2"
}

recall_last_installation() {
    local units=$root/etc/systemd/system kept
    if [[ -e $units/edgenir.service && ! -e $units/edgenir-screen.service ]]; then
        screen=false
    fi
    if [[ -e $extras_file ]]; then
        extras+=,$(paste -sd, "$extras_file")
        return
    fi
    # The first release kept no list, so its packages must tell.
    for kept in camera:cv2 ocean:seabreeze spa:spectrochempy_omnic; do
        if compgen -G "$prefix/current/lib/python3*/site-packages/${kept#*:}" >/dev/null; then
            extras+=,${kept%:*}
        fi
    done
}

read_options() {
    while (($#)); do
        case $1 in
            --wheels)
                local found=("${2:-/}"/edgenir-*.whl)
                ((${#found[@]})) || fail "--wheels needs a folder that holds edgenir's wheel." 2
                wheels=$(realpath "$2") online=false
                shift
                ;;
            --extras)
                [[ ${2:-} =~ ^[a-z]+(,[a-z]+)*$ ]] || fail "$usage" 2
                for extra in ${2//,/ }; do
                    grep -q "^$extra = \[" "$project/pyproject.toml" || fail "There is no extra $extra." 2
                done
                extras+=,$2
                shift
                ;;
            --no-screen) screen=false ;;
            --screen) screen=true ;;
            -h | --help) echo "$usage" && exit ;;
            *) fail "$usage" 2 ;;
        esac
        shift
    done
    extras=$(tr -s ', ' '\n' <<<"$extras" | sort -u | paste -sd,)
}

find_missing_packages() {
    local wanted=(python3-venv libusb-1.0-0) package
    if $screen; then
        wanted+=("${screen_packages[@]}")
    fi
    if [[ ,$extras, == *,ble,* ]]; then
        wanted+=(bluez)
    fi
    missing=()
    for package in "${wanted[@]}"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
}

# What is downloaded is kept beside the wheels, so that the folder can set up the next Pi.
install_packages() {
    local install=(apt-get install --yes --no-install-recommends) kept=("$wheels"/*.deb)
    export DEBIAN_FRONTEND=noninteractive
    find_missing_packages
    if ((${#missing[@]})) && $online; then
        mkdir -p "$wheels/partial"
        apt-get update
        "${install[@]}" -o Dir::Cache::archives="$wheels" "${missing[@]}"
        rm -r "$wheels/partial" "$wheels/lock"
    elif ((${#missing[@]} && ${#kept[@]})); then
        dpkg --install --skip-same-version --refuse-downgrade --force-confold "${kept[@]}"
    fi
    find_missing_packages
    ((!${#missing[@]})) || fail "These packages are neither installed nor in $wheels: ${missing[*]}"
}

# Into a new folder, which takes over only once it has given an answer.
install_runtime() {
    mkdir -p "$prefix"
    release=$(mktemp -d "$prefix/release-XXXXXX")
    trap 'rm -rf "$release"' EXIT
    chmod 755 "$release"
    # The system's packages are visible for lgpio alone; all the rest is installed here.
    /usr/bin/python3 -m venv --system-site-packages "$release"
    local pip=("$release/bin/pip" --quiet --disable-pip-version-check --no-cache-dir)
    if $online; then
        # The device's pins serve Trixie's Python 3.13 too. That of setuptools is too old for it.
        sed -e 's/;.*//' -e '/^setuptools==/d' "$project/constraints.txt" >"$release/pins.txt"
        "${pip[@]}" wheel -c "$release/pins.txt" -w "$release/wheels" "${project}[$extras]"
        mkdir -p "$wheels"
        rm -f "$wheels"/*.whl
        mv "$release"/wheels/*.whl "$wheels"
    fi
    "${pip[@]}" install --no-index --ignore-installed --find-links "$wheels" "edgenir[$extras]"
    EDGENIR_HOME=$release/trial "$release/bin/edgenir" demo --format json >/dev/null 2>"$release/log" ||
        fail "The new version does not run, so it was not put in place: $(tail -n 1 "$release/log")"
    sync --file-system "$release"
    trap - EXIT
    ln -sfn "$release" "$prefix/current"
    mkdir -p "$root/usr/local/bin" "${extras_file%/*}"
    tr , '\n' <<<"$extras" >"$extras_file"
    ln -sfn "$prefix/current/bin/edgenir" "$root/usr/local/bin/edgenir"
}

install_server() {
    place users.conf /etc/sysusers.d/edgenir.conf
    place 70-edgenir.rules /etc/udev/rules.d/70-edgenir.rules
    place watchdog.conf /etc/systemd/system.conf.d/edgenir.conf
    place edgenir.service /etc/systemd/system/edgenir.service
    [[ -e $root/etc/edgenir/kiosk.env ]] || place kiosk.env /etc/edgenir/kiosk.env 600
    systemd-sysusers ${root:+--root "$root"} edgenir.conf
    systemctl ${root:+--root "$root"} enable edgenir.service
}

install_screen() {
    place edgenir-screen.service /etc/systemd/system/edgenir-screen.service
    place screen /opt/edgenir/screen 755
    place browser /opt/edgenir/browser 755
    [[ -e $root/etc/edgenir/weston.ini ]] || place weston.ini /etc/edgenir/weston.ini
    place media-edgenir.mount /etc/systemd/system/media-edgenir.mount
    place edgenir-screen.pam /etc/pam.d/edgenir-screen
    place chromium-policy.json /etc/chromium/policies/managed/edgenir.json
    systemctl ${root:+--root "$root"} enable edgenir-screen.service media-edgenir.mount
    # A desktop would take the display.
    systemctl ${root:+--root "$root"} set-default multi-user.target
}

recall_last_installation
read_options "$@"
[[ $root || $EUID == 0 ]] || fail "Run this with sudo."
case $(dpkg --print-architecture) in
    arm64 | amd64) ;;
    *) fail "This needs the 64-bit Raspberry Pi OS." ;;
esac

install_packages
install_runtime
install_server
if $screen; then
    install_screen
fi
if [[ -d $root/run/systemd/system ]]; then # and not an image that is being prepared
    systemctl daemon-reload
    systemctl restart edgenir.service || fail "The kiosk did not start. See: journalctl -u edgenir"
fi
find "$prefix" -maxdepth 1 -name 'release-*' ! -path "$release" -exec rm -r {} +
sync --file-system "$prefix"

echo "
edgenir is installed. If this was the first time:
  1. Name the instrument:       sudo nano /etc/edgenir/kiosk.env
  2. Set the supervisor's PIN:  sudo -u edgenir edgenir kiosk --set-pin
  3. Restart:                   sudo reboot"

# shellcheck shell=bash
# What the project's scripts share. Sourcing it moves to the root of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
export WEFT_BUILD=${WEFT_BUILD:-$PWD/build}

say() {
	printf '%s\n' "$*" >&2
}

die() {
	say "${0##*/}: $*"
	exit 1
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
	local output status=0
	output=$("$@" 2>&1) || status=$?
	((status == 0)) || say "$output"
	return "$status"
}

# packages_for JOB...: prints the Debian packages that the jobs need.
packages_for() {
	awk -v jobs=" build $* " '!/^#/ {
		for (i = 2; i <= NF; i++)
			if (index(jobs, " " $i " ")) { print $1; next }
	}' scripts/packages.txt
}

is_debian_12() {
	grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

apt_get() {
	local as_root=()
	((EUID == 0)) || as_root=(sudo)
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq -o DPkg::Lock::Timeout=120 "$@"
}

# install_packages JOB...: installs what the jobs lack on Debian 12, and names it elsewhere.
install_packages() {
	local wanted missing
	mapfile -t wanted < <(packages_for "$@" | sort)
	if ! is_debian_12; then
		say "This needs your system's equivalents of these Debian packages: ${wanted[*]}"
		return
	fi
	mapfile -t missing < <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' |
		sed -n 's/^installed //p' | sort | comm -13 - <(printf '%s\n' "${wanted[@]}"))
	((${#missing[@]})) || return 0
	((EUID == 0)) || command -v sudo >/dev/null ||
		die "there is no sudo here; as root, run: apt-get install ${missing[*]}"
	say "Installing ${missing[*]}"
	quietly apt_get update || say "Some package lists could not be updated; trying anyway."
	quietly apt_get install -y --no-install-recommends "${missing[@]}" ||
		die "could not install: ${missing[*]}"
}

# configure FOLDER [OPTION...]: sets up a build folder, or brings it up to date with the options and
# with packages installed since. Warnings are errors when $CI is set.
configure() {
	local folder=$1 options=("${@:2}") mode=() state
	[[ -z ${CI:-} ]] || options+=(--werror)
	state="${options[*]} $(stat -c %Y /var/lib/dpkg/status 2>/dev/null || true)"
	if [[ -f $folder/build.ninja ]]; then
		[[ $state != "$(cat "$folder/configured" 2>/dev/null)" ]] || return 0
		mode=(--reconfigure)
	fi
	quietly meson setup "${mode[@]}" "$folder" "${options[@]}" || die "could not configure $folder"
	printf '%s\n' "$state" >"$folder/configured"
}

# compile FOLDER [TARGET...]: shows progress on a terminal, and elsewhere only warnings and failures.
compile() {
	if [[ -t 1 ]]; then
		ninja -C "$@"
	else
		ninja -j "$(nproc)" -k 0 -C "$@" | sed -E '/^(\[[0-9]+\/[0-9]+\] |ninja: (Entering|no work))/d'
	fi
}

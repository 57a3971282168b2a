# shellcheck shell=bash
# What build-debs and build-rpms share: their options, the build, and which package holds which file.

top=$(realpath "$(dirname "$0")/..")
packages=(natron-common natron-master natron-minion natron-salt-names)

usage() {
    cat <<END
Usage: packaging/${0##*/} [--out DIR] [--revision N] [--program FILE] [--minion FILE] [--agent FILE]

  --out DIR       where the packages go (${1#"$top"/})
  --revision N    what follows Natron's version in that of the packages (1)
  --program FILE  a \`natron\` that is already built, in place of a release build
  --minion FILE   likewise a \`natron-minion\`
  --agent FILE    likewise what packaging/build-agent makes

$2
END
}

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# read_options DEFAULT_OUT MORE_HELP ARGUMENT...
read_options() {
    local help=("$1" "$2")
    out=$1 program='' minion='' agent='' revision=1
    shift 2
    while [ $# -gt 0 ]; do
        case $1:${2-} in
        --out:?*) out=$2 ;;
        --program:?*) program=$(realpath -e -- "$2") ;;
        --minion:?*) minion=$(realpath -e -- "$2") ;;
        --agent:?*) agent=$(realpath -e -- "$2") ;;
        --revision:?*) revision=$2 ;;
        --help:* | -h:*) usage "${help[@]}" && exit 0 ;;
        *) usage "${help[@]}" >&2 && exit 64 ;;
        esac
        shift 2
    done
    [[ $revision =~ ^[0-9A-Za-z.+~]+$ ]] || fail "a revision has only letters, digits, '.', '+' and '~'"
}

# require PACKAGES TOOL...
require() {
    local advice=$1 tool
    shift
    for tool; do
        command -v "$tool" >/dev/null || fail "there is no $tool; install $advice"
    done
}

# build_release NAME: prints the executable's path.
build_release() {
    cargo build --release --locked --bin "$1" --manifest-path "$top/Cargo.toml" --target-dir "$top/target" &&
        echo "$top/target/release/$1"
}

# Builds the executables that were not given, and sets $release and $version.
build() {
    local name file
    program=${program:-$(build_release natron)}
    minion=${minion:-$(build_release natron-minion)}
    agent=${agent:-$("$top/packaging/build-agent")}
    read -r name release < <("$program" --version) || true
    [ "${name-}" = natron ] || fail "$program is not the program natron"
    for file in "$minion" "$agent"; do
        [ "$("$file" --version)" = "natron-minion $release" ] || fail "$file is not natron-minion $release"
    done
    if [[ $(readelf --program-headers "$agent") = *INTERP* ]]; then
        echo "${0##*/}: $agent is not static, so natron-ssh will reach only hosts with as new a C library" >&2
    fi
    # To dpkg and rpm, a tilde marks what comes before a release.
    # shellcheck disable=SC2034 # for the caller
    version=${release//-/\~}
}

# add_executable PACKAGE FILE NAME
add_executable() {
    mkdir -p "$1/usr/$executables"
    strip --remove-section=.comment -o "$1/usr/$executables/$3" "$2"
    chmod 755 "$1/usr/$executables/$3"
}

# add_program NAME: an executable acts as the program whose name it is called by.
add_program() {
    local name=$1 package executable=natron file
    case $name in
    *-call | *-minion) executable=minion ;;
    esac
    case $name in
    salt*) package=natron-salt-names ;;
    natron-call) package=natron-common ;;
    natron-minion) package=natron-minion ;;
    *) package=natron-master ;;
    esac
    mkdir -p "$package/usr/bin"
    ln -s "../$executables/$executable" "$package/usr/bin/$name"
    for file in "man/man1/$name.1.gz" "bash-completion/completions/$name" "zsh/vendor-completions/_$name" \
        "fish/vendor_completions.d/$name.fish"; do
        install -D -m 644 "manuals/$file" "$package/usr/share/$file"
    done
}

# add_daemon ROLE
add_daemon() {
    local role=$1 package=natron-$1
    mkdir -p "$package"/{"etc/salt/$role.d",usr/lib/systemd/system}
    sed 's|=/usr/local/bin/|=/usr/bin/|' "$top/$role/$package.service" >"$package/usr/lib/systemd/system/$package.service"
    install -D -m 644 -t "$package/usr/share/natron" "$top/$role/$role.sample"
}

# lay_out FOLDER: moves to a temporary folder, and makes the tree of each package in it. The executables go in /usr/FOLDER.
lay_out() {
    local docs=natron-common/usr/share/doc/natron-common page
    executables=$1
    umask 022
    mkdir -p -- "$out"
    out=$(realpath -- "$out")
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work" || exit
    mkdir "${packages[@]}"

    add_executable natron-common "$minion" minion
    add_executable natron-master "$program" natron
    add_executable natron-master "$agent" agent
    mkdir -p $docs
    cp -r --no-preserve=mode "$top"/docs/* "$top/CHANGELOG.md" $docs
    add_daemon master
    add_daemon minion

    # There is a man page for each name that the executable answers to.
    "$program" --write-manuals manuals
    gzip -9n manuals/man/man1/*
    for page in manuals/man/man1/*; do
        add_program "$(basename "$page" .1.gz)"
    done
}

# script_for ROLE FILE: prints one of a daemon's installation scripts.
script_for() {
    sed -e "s/@ROLE@/$1/" -e "/^# @FIRST_START@/{r $top/packaging/first-start.sh" -e 'd}' "$top/packaging/$2"
}

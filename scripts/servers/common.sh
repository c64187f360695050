# Sourced by each server's script, which scripts/test describes. It leaves the script in the
# server's folder, with the output going to the file "log" there.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/baton
mkdir -p "$cache" "${1:?usage: $0 FOLDER}"
cd "$1"
dir=$PWD
rm -f url
exec >log 2>&1

# port NAME prints a free port, and the same one after a restart. It lies below the range of
# outgoing connections, so none of them can take it in between.
port() {
	local candidate
	while [ ! -s "$dir/$1.port" ]; do
		candidate=$((10000 + RANDOM % 22000))
		grep -qs -e ":$(printf %04X $candidate) " -e "^$candidate\$" /proc/net/tcp{,6} "$dir"/../*/*.port ||
			echo $candidate >"$dir/$1.port"
	done
	cat "$dir/$1.port"
}

# install_once FOLDER COMMAND... runs the command in a new FOLDER, unless it has succeeded before.
install_once() (
	flock 7
	[ ! -e "$1.installed" ] || exit 0
	rm -rf "$1" && mkdir -p "$1" && cd "$1"
	"${@:2}"
	touch "$1.installed"
) 7>"$1.lock"

# from_conda PACKAGE... installs into the current folder.
from_conda() {
	command -v micromamba >/dev/null || {
		echo "micromamba is needed to install $*: see https://mamba.readthedocs.io"
		exit 1
	}
	local prefix=$PWD
	cd .. && rmdir "$prefix"
	micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@"
}

# from_debian PACKAGE... unpacks them, and what the machine lacks for them, into the current folder.
from_debian() {
	command -v apt-get >/dev/null || {
		echo "$1 is needed: install it with your system's package manager"
		exit 1
	}
	local apt=(apt-get -qq -o Debug::NoLocking=true -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt")
	mkdir -p apt/{lists,archives}/partial
	"${apt[@]}" update
	"${apt[@]}" install --download-only --no-install-recommends "$@"
	for package in apt/archives/*.deb; do dpkg-deb --extract "$package" .; done
	rm -r apt
}

# libraries_in FOLDER prints the LD_LIBRARY_PATH for what from_debian has unpacked there.
libraries_in() {
	printf %s: "$1"/{,usr/}lib/*-linux-gnu{,/pulseaudio}
	echo "${LD_LIBRARY_PATH:-/usr/lib}"
}

# need_java puts Java and Maven on the PATH.
need_java() {
	command -v java >/dev/null && command -v mvn >/dev/null && return
	install_once "$cache/java-25" from_conda openjdk=25 maven
	export JAVA_HOME=$cache/java-25/lib/jvm PATH=$cache/java-25/bin:$PATH
}

# from_maven GROUP:ARTIFACT:VERSION... copies those jars, and all that they need, into the current
# folder. The first one's project settles the versions of the rest.
from_maven() {
	local coordinates group artifact version dependencies= managed=
	for coordinates; do
		IFS=: read -r group artifact version <<<"$coordinates"
		coordinates="<groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version>"
		dependencies+="<dependency>$coordinates</dependency>"
		managed=${managed:-"<dependency>$coordinates<type>pom</type><scope>import</scope></dependency>"}
	done
	cat >pom.xml <<-EOF
		<project>
		<modelVersion>4.0.0</modelVersion><groupId>baton</groupId><artifactId>server</artifactId><version>1</version>
		<dependencyManagement><dependencies>$managed</dependencies></dependencyManagement>
		<dependencies>$dependencies</dependencies>
		</project>
	EOF
	MAVEN_OPTS="${MAVEN_OPTS:-} -XX:TieredStopAtLevel=1" mvn --batch-mode --quiet -Dmaven.artifact.threads=16 "-Dmaven.repo.local=$cache/maven" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DincludeScope=runtime -DoutputDirectory=.
}

# Tests want a JVM that starts fast. Benchmarks set BATON_JAVA_FLAGS, for one that runs fast.
java_flags="-Djava.net.preferIPv4Stack=true -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -XX:-UsePerfData
	${BATON_JAVA_FLAGS:--Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1}"

# certificate makes cert.pem, which is its own authority, and key.pem, for 127.0.0.1.
certificate() {
	[ -e cert.pem ] || openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=localhost \
		-addext subjectAltName=IP:127.0.0.1,DNS:localhost -keyout key.pem -out cert.pem 2>/dev/null
}

# announce URL COMMAND... writes the URL once the command succeeds. It waits in the background.
announce() {
	(
		until "${@:2}" >/dev/null 2>&1; do
			kill -0 $$ || exit
			sleep 0.1
		done
		echo "$1" >url.new && mv url.new url
	) &
}

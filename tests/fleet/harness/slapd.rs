//! An OpenLDAP server of one test's own, from Debian's package.

use std::fs::{self, File};
use std::net::TcpStream;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::{Child, Command};

use tempfile::TempDir;

use super::{claim_port, read, wait_until, write};

/// Like Active Directory, it takes a DN with an empty password for an anonymous bind. It also has that one's names.
const CONFIG: &str = "
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
include /etc/ldap/schema/inetorgperson.schema
attributetype ( 1.2.840.113556.1.4.221 NAME 'sAMAccountName' SUP name )
objectclass ( 1.2.840.113556.1.5.8 NAME 'group' SUP top STRUCTURAL MUST cn MAY member )
modulepath /usr/lib/ldap
moduleload back_mdb
moduleload memberof
allow bind_anon_dn
TLSCertificateFile server.crt
TLSCertificateKeyFile server.key
database mdb
suffix dc=example
directory data
access to attrs=userPassword by anonymous auth by * none
access to * by users read by * none
";

pub struct Slapd {
    pub port: u16,
    pub tls_port: u16,
    process: Child,
    folder: TempDir,
    _port_claims: [UnixListener; 2],
}

impl Slapd {
    /// It serves these entries under `dc=example`, with a self-signed certificate for 127.0.0.1.
    pub fn with(ldif: &str) -> Slapd {
        let folder = tempfile::tempdir().unwrap();
        write(&folder.path().join("slapd.conf"), CONFIG);
        write(&folder.path().join("entries.ldif"), ldif);
        fs::create_dir(folder.path().join("data")).unwrap();
        let command = |line: &str| {
            let mut words = line.split_whitespace();
            let mut command = Command::new(words.next().unwrap());
            command.args(words).current_dir(folder.path());
            command
        };
        for line in [
            "openssl req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.crt -subj /CN=directory \
             -addext subjectAltName=IP:127.0.0.1",
            "/usr/sbin/slapadd -f slapd.conf -l entries.ldif",
        ] {
            let output = command(line).output().expect(line);
            assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        }
        let [(port, claim), (tls_port, tls_claim)] = [claim_port(), claim_port()];
        let urls = format!("ldap://127.0.0.1:{port} ldaps://127.0.0.1:{tls_port}");
        let log = File::create(folder.path().join("log")).unwrap();
        let process = command("/usr/sbin/slapd -d stats -f slapd.conf -h").arg(urls).stderr(log).spawn().unwrap();
        let mut server = Slapd { port, tls_port, process, folder, _port_claims: [claim, tls_claim] };
        wait_until("slapd listens", || {
            assert!(server.process.try_wait().unwrap().is_none(), "{}", server.log());
            TcpStream::connect(("127.0.0.1", tls_port)).is_ok()
        });
        server
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("server.crt")
    }

    /// It has a line for each operation.
    pub fn log(&self) -> String {
        read(&self.folder.path().join("log"))
    }

    pub fn stop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Slapd {
    fn drop(&mut self) {
        self.stop();
    }
}

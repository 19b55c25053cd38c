//! A process that outlives a killed simulator, to end its ranks and remove its folder.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command, Stdio};

/// Its input ends without a line only if the simulator has died. All that a rank starts has the rank's environment.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r line && exit
for attempt in 1 2 3 4 5 6 7 8 9; do
    ranks=$(grep -lsF "SMPI_RECORD=$1/" /proc/[0-9]*/environ | cut -d/ -f3)
    [ -n "$ranks" ] || break
    kill -KILL $ranks
done
rm -rf -- "$1"
"#;

pub(crate) struct Guard(process::Child);

impl Guard {
    /// Guards the run whose ranks keep their records in `folder`.
    pub(crate) fn of(folder: &Path) -> io::Result<Guard> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT, "smpi-guard"]).arg(folder).env_remove("LD_PRELOAD").process_group(0);
        let guard = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        guard.map(Guard).map_err(|error| io::Error::other(format!("cannot run /bin/sh: {error}")))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.0.stdin.take().map(|mut input| input.write_all(b"\n"));
        let _ = self.0.wait();
    }
}

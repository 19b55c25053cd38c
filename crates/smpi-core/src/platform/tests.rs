//! Tests of platforms and hostfiles, through small files.

mod hostfiles;
mod properties;
mod refusals;
mod routes;

use super::*;

/// A platform file whose `body` starts on line 4.
fn document(body: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n<!DOCTYPE platform SYSTEM \"simgrid.dtd\">\n<platform version=\"4.1\">\n{body}\n</platform>\n"
    )
}

fn load(body: &str) -> Platform {
    Platform::from_xml("p.xml", &document(body)).unwrap()
}

fn cluster(radical: &str, more: &str) -> String {
    format!(
        "<cluster id='c' prefix='n' suffix='' radical='{radical}' speed='1Gf' bw='100Bps' lat='1s' {more}/>"
    )
}

fn links(platform: &Platform, from: HostId, to: HostId) -> Vec<LinkId> {
    let mut links = vec![LinkId::MAX];
    assert_eq!(platform.route(from, to, &mut links), Route::Links);
    links
}

/// A route as the bandwidths of its links, which the fixtures choose so as to tell links apart.
fn bandwidths(platform: &Platform, from: HostId, to: HostId) -> Vec<u64> {
    links(platform, from, to).into_iter().map(|link| platform.link(link).bandwidth as u64).collect()
}

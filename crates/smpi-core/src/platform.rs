//! The modelled machine: hosts, links and the routes between hosts.

mod overheads;
pub(crate) mod quantity;

pub(crate) use self::overheads::{Overhead, Overheads};
use crate::input::InputError;

pub(crate) type HostId = u32;
pub(crate) type LinkId = u32;

/// Hosts, links and routes. It never changes, so many simulations can share one.
#[derive(Debug)]
pub struct Platform {
    hosts: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Link {
    pub bandwidth: f64,
    pub latency: f64,
    pub fat_pipe: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Host {
    pub speed: f64,
    pub cores: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    Links,
    /// The platform-wide loopback, whose figures are settings; `links` is left empty.
    Loopback,
    Missing,
}

/// One `<prop>` of a `<config>` block.
#[derive(Debug)]
pub(crate) struct Property {
    pub key: String,
    pub value: String,
    pub line: u64,
}

impl Platform {
    /// A flat cluster of `hosts` hosts named `node-0` and so on.
    pub fn builtin(hosts: u32) -> Platform {
        Platform { hosts }
    }

    /// Reads a SimGrid platform file.
    pub fn from_xml(file: &str, _text: &str) -> Result<Platform, InputError> {
        Err(InputError::new(file, None, "platform files are not supported"))
    }

    /// How many hosts there are.
    pub fn host_count(&self) -> u32 {
        self.hosts
    }

    /// The name of a host.
    pub fn host_name(&self, host: u32) -> String {
        format!("node-{host}")
    }

    /// The host of each hostfile entry, in order.
    pub fn read_hostfile(&self, file: &str, _text: &str) -> Result<Vec<u32>, InputError> {
        Err(InputError::new(file, None, "hostfiles are not supported"))
    }

    /// The entries when there is no hostfile.
    pub fn hosts_by_name(&self) -> Vec<u32> {
        let mut hosts: Vec<u32> = (0..self.hosts).collect();
        hosts.sort_by_cached_key(|&host| self.host_name(host));
        hosts
    }

    pub(crate) fn file(&self) -> &str {
        ""
    }

    pub(crate) fn config(&self) -> &[Property] {
        &[]
    }

    pub(crate) fn overheads_of(&self, _host: HostId) -> Option<&Overheads> {
        None
    }

    pub(crate) fn host(&self, _host: HostId) -> Host {
        Host { speed: 1e9, cores: 1 }
    }

    pub(crate) fn link_count(&self) -> u32 {
        3 * self.hosts
    }

    pub(crate) fn link(&self, link: LinkId) -> Link {
        if link < 2 * self.hosts {
            Link { bandwidth: 1.25e9, latency: 2e-6, fat_pipe: false }
        } else {
            Link { bandwidth: 1e10, latency: 1e-7, fat_pipe: true }
        }
    }

    /// Clears `links`, then fills it in route order.
    pub(crate) fn route(&self, from: HostId, to: HostId, links: &mut Vec<LinkId>) -> Route {
        links.clear();
        if from == to {
            links.push(2 * self.hosts + from);
        } else {
            links.extend([2 * from, 2 * to + 1]);
        }
        Route::Links
    }
}

//! A program that keeps the system allocator gets errors, never zeros.

use smpi_alloc::{Gauge, ProfileError, measure, profile};

#[test]
fn measuring_without_the_allocator_is_an_error_that_says_how_to_install_it() {
    let error = measure(|| panic!("the work must not run")).unwrap_err();
    assert!(error.to_string().contains("#[global_allocator]"));
    assert!(Gauge::start().is_err());
    assert!(matches!(profile(|| ()), Err(ProfileError::NotInstalled(_))));
}

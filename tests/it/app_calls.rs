//! An app's calls to models, which come through the proxy.

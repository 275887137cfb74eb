//! A model's Markdown as HTML that can run nothing and load nothing.

use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub(crate) fn to_html(markdown: &str) -> String {
    let is_safe = |address: &str| {
        reqwest::Url::parse(address).is_ok_and(|url| matches!(url.scheme(), "http" | "https" | "mailto"))
    };
    // For each link or image that is open, whether it was kept.
    let mut kept = Vec::new();
    let events =
        Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).filter_map(|event| {
            Some(match event {
                Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
                Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => {
                    Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
                }
                Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
                // An image becomes a link, since loading it could tell its host what was said.
                Event::Start(
                    Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
                ) => {
                    kept.push(is_safe(&dest_url) && !kept.contains(&true));
                    kept.last().filter(|is_kept| **is_kept)?;
                    Event::Start(Tag::Link { link_type, dest_url, title, id })
                }
                Event::End(TagEnd::Link | TagEnd::Image) => {
                    kept.pop().filter(|is_kept| *is_kept).map(|_| Event::End(TagEnd::Link))?
                }
                // Alignment would be an inline style.
                Event::Start(Tag::Table(columns)) => Event::Start(Tag::Table(vec![Alignment::None; columns.len()])),
                Event::SoftBreak => Event::HardBreak,
                other => other,
            })
        });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html.replace("<a href=", "<a target=\"_blank\" rel=\"noreferrer\" href=")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::to_html;

    #[test]
    fn images_become_links_and_other_schemes_text() {
        assert_eq!(
            to_html("![a](https://example.com/a.png) [b](JavaScript:alert(1)) [c](/studio) <i>d</i>"),
            "<p><a target=\"_blank\" rel=\"noreferrer\" href=\"https://example.com/a.png\">a</a> b c &lt;i&gt;d&lt;/i&gt;</p>\n"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_harmless_tags_come_out(
            pieces in prop::collection::vec(r#"<script>|<img src=x>|!?\[a|\]\((javascript:x|https://e\.com/"|data:,)\)|[\n`*|<>"-]|\|:-:\|\n|```x"|\PC{0,4}"#, 0..30),
        ) {
            let harmless = r#"</?(p|br /|hr /|em|strong|del|code|pre|h\d|ul|ol( start="\d+")?|li|blockquote|table|thead|tbody|t[rhd]|a)>|<a target="_blank" rel="noreferrer" href="(https?|mailto):[^"<]*"( title="[^"<]*")?>"#;
            static HARMLESS: std::sync::OnceLock<regex::Regex> = std::sync::OnceLock::new();
            let html = to_html(&pieces.concat());
            prop_assert!(!HARMLESS.get_or_init(|| regex::Regex::new(harmless).unwrap()).replace_all(&html, "").contains('<'), "{html}");
        }
    }
}

"""What must change with the text of a Word document: the proofing language and data bindings."""

import re

from babel.core import get_global

from thyda.documents.trees import Element, get_local_name

CORE_PROPERTIES_STORE = "{6C3C8BC8-F283-45AE-878A-BAB7291924A1}"
# The kinds of content control whose text is a formatted value.
DATA_CONTROL_KINDS = ("date", "dropDownList", "checkbox", "citation")
_BOUND_PROPERTY = re.compile(r"(?:coreProperties|Properties)(?:\[1\])?/\w+:(\w+)(?:\[1\])?$")
_NAME_PROPERTIES = ("creator", "lastModifiedBy", "Company", "Manager")
# The schema requires these run properties to follow `lang`.
_AFTER_LANGUAGE = ("eastAsianLayout", "specVanish", "oMath", "rPrChange")


def qualify_name(element: Element, name: str) -> str:
    """`name` in the namespace of `element`, which differs between strict and transitional documents."""
    return str(element.tag).removesuffix(get_local_name(element)) + name


def get_attribute(element: Element, name: str) -> str:
    """The attribute with the local name `name`, in any namespace, or an empty string."""
    return next((str(value) for key, value in element.items() if key.rpartition("}")[2] == name), "")


def find_binding(control: Element) -> Element | None:
    return control.find("{*}sdtPr/{*}dataBinding")


def is_data_control(control: Element) -> bool:
    """Whether the `sdt` element `control` shows a value or a name, rather than prose."""
    binding = find_binding(control)
    return (binding is not None and _get_bound_property(binding) in _NAME_PROPERTIES) or any(
        get_local_name(child) in DATA_CONTROL_KINDS for child in control.iterfind("{*}sdtPr/*")
    )


def update_binding(control: Element, text: str, core_properties: Element | None) -> None:
    """Keep Word from replacing the translated `text` of `control` with the bound value.

    A document property gets the translation. Custom XML is another program's data, so it is unbound instead.
    """
    binding = find_binding(control)
    # While its value is empty, a control shows a placeholder from the glossary part.
    if binding is None or control.find("{*}sdtPr/{*}showingPlcHdr") is not None:
        return
    is_core = get_attribute(binding, "storeItemID").upper() == CORE_PROPERTIES_STORE
    if is_core and core_properties is not None and (name := _get_bound_property(binding)):
        for element in core_properties.iterchildren(f"{{*}}{name}"):
            element.text = text
            return
    for binding in control.findall("{*}sdtPr/{*}dataBinding"):
        binding.getparent().remove(binding)


def set_proofing_language(root: Element, language: str) -> bool:
    """Set every `lang` element of the part `root` to `language`, and return whether any changed."""
    # Word has no proofing tools for a tag without a region.
    region = get_global("likely_subtags").get(language, "").split("_")[2:]
    attribute = qualify_name(root, "val")
    is_changed = False
    for element in root.iter(qualify_name(root, "lang")):
        # An element with only `bidi` or `eastAsia` inherits `val`, except among the defaults.
        is_inherited = element.get(attribute) is None and len(element.attrib) and not _is_default(element)
        if not is_inherited and element.get(attribute, "").partition("-")[0] != language:
            element.set(attribute, "-".join([language, *region]))
            is_changed = True
    return is_changed


def add_language_element(parent: Element, *path: str) -> None:
    """Create those that are missing of the elements on `path` below `parent`, and a `lang` in the last."""
    for name in (*path, "lang"):
        child = parent.find(qualify_name(parent, name))
        if child is None:
            child = parent.makeelement(qualify_name(parent, name))
            index = sum(get_local_name(sibling) not in _AFTER_LANGUAGE for sibling in parent)
            parent.insert(index if name == "lang" else 0, child)
        parent = child


def _is_default(language_element: Element) -> bool:
    return any(True for _ in language_element.iterancestors("{*}rPrDefault"))


def _get_bound_property(binding: Element) -> str | None:
    match = _BOUND_PROPERTY.search(get_attribute(binding, "xpath")[:500])
    return match[1] if match else None

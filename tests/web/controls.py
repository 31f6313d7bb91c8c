"""What a person reaches for on a page."""


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def field(page, key):
    return page.locator(f'[id="field-{key}"]')


def fetched(page, path):
    return page.evaluate("async (path) => (await fetch(path)).text()", path)

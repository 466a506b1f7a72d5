import re


def test_when_the_api_page_loads_then_all_of_it_comes_from_the_service(client):
    page = client.get("/docs")
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    assert "http" not in page.text + page.headers["content-security-policy"]
    parts = re.findall(r'(?:src|href)="(?!data:)(.*?)"', page.text)
    assert [client.get(f"/{part}").status_code for part in parts] == [200, 200, 200]
    assert client.get("/docs/__init__.py").is_client_error

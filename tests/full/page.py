"""page.py PAGE CHECK [SCREENSHOT]: opens an exported page in headless Chromium."""
import sys
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By


def text(element):
    return browser.find_element(By.ID, element).text


def names():
    cells = browser.find_elements(By.CSS_SELECTOR, "#functions td:last-child")
    return [cell.get_attribute("textContent") for cell in cells]


def click(selector):
    browser.find_element(By.CSS_SELECTOR, selector).click()


def point_at(element, across, down):
    canvas = browser.find_element(By.ID, element)
    return ActionChains(browser).move_to_element_with_offset(
        canvas, int((across - 0.5) * canvas.size["width"]), down - canvas.size["height"] // 2)


def sample():
    assert names()[:2] == ["dp_xmit", "dp_poll"], names()
    click("th[data-key=name]")
    assert names() == sorted(names()), names()
    browser.find_element(By.ID, "search").send_keys("dpcore")
    assert names() == ["dp_sum"], names()
    click("#reset")
    point_at("flame", 0.1, 27).click().perform()
    assert browser.find_element(By.ID, "flame").get_attribute("data-zoom") == "do_idle"
    point_at("timeline", 0.9, 70).click().perform()
    assert sorted(names()) == ["dp_walk", "kthread"], names()
    body = browser.find_element(By.TAG_NAME, "body")
    light = body.value_of_css_property("color")
    click("#theme")
    assert body.value_of_css_property("color") != light


def driver():
    browser.find_element(By.XPATH, "//tbody[@id='functions']//td[.='dp_share_50']").click()
    click("#show-assembly")
    assert "<sched_clock>" in text("code"), text("code")
    click("#show-source")
    assert "the hot line" in text("code"), text("code")


def hostile():
    assert names() == ["</script><img/src=x>"], names()
    assert not browser.find_elements(By.TAG_NAME, "img")


def large():
    assert len(names()) == 300
    print(browser.find_element(By.TAG_NAME, "body").get_attribute("data-ready-at"))


options = webdriver.ChromeOptions()
for argument in ["--headless", "--no-sandbox", "--window-size=1280,1100"]:
    options.add_argument(argument)
with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as browser:
    browser.get(Path(sys.argv[1]).resolve().as_uri())
    {"sample": sample, "driver": driver, "hostile": hostile, "large": large}[sys.argv[2]]()
    assert not browser.get_log("browser")
    assert not browser.execute_script("return performance.getEntriesByType('resource')")
    if len(sys.argv) > 3:
        browser.save_screenshot(sys.argv[3])
